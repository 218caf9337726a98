// HElib's side of scheme.h: the keys and results that a party holds. Written by fhe-explorer; the same for any design.
#pragma once

#include <helib/helib.h>

#include "expansion.h"
#include "roles.h"

namespace bgv {

// ---- What main.cpp defines ----

const Slots &slots();  // built on first use, since `encrypt` needs none
extern const std::vector<long> AUTOMORPHISMS;
extern const Paths PATHS;
extern const KeyLayout KEY_LAYOUT;
extern const double RESULT_CAPACITY;
void transcipher(Server &server);

// ---- What a party holds ----

inline std::optional<DoubleCRT> secret;
inline std::unique_ptr<helib::SecKey> secret_key;
inline std::unique_ptr<helib::PubKey> loaded_public_key;
inline Registers encrypted_key;  // as it is sent, and after `expand_key` as the schedule starts from it
inline std::optional<Ctxt> latest;

void hand_on(const Ctxt &result) {
    latest.emplace(result);
    deliver();
}

template <class Write>
void append_to(const char *path, Write write) {
    std::ofstream file(path, std::ios::binary | std::ios::app);
    write(file);
    file.close();
    files::require(file.good(), std::string("write ") + path);
}

inline std::ifstream opened_at(const char *path, uint64_t offset) {
    std::ifstream file = files::opened(path);
    file.exceptions(std::ios::failbit);
    file.seekg(std::streamoff(offset));
    return file;
}

// A number on a line of its own, between HElib's binary records.
template <class Number>
Number read_line(std::istream &file) {
    Number number;
    (file >> number).ignore();
    return number;
}

}  // namespace bgv

void make_keys(Lanes *secrets) {
    using namespace bgv;
    std::vector<unsigned char> seed(32);
    for (unsigned char &byte : seed) byte = (unsigned char)messages::entropy();
    const Slots &layout = slots();
    std::cout << "m = " << layout.context.getM() << ", security by HElib's formula = " << layout.context.securityLevel() << std::endl;
    NTL::SetSeed(seed.data(), long(seed.size()));
    secret_key = std::make_unique<helib::SecKey>(layout.context);
    const Client client(layout, *secret_key, AUTOMORPHISMS);
    secret.emplace(client.secret());
    encrypted_key = KeyTransport(layout, KEY_LAYOUT).sent(client, *secrets);
}

void save_secret_key(char *path) {
    bgv::append_to(path, [](std::ostream &file) {
        file << bgv::secret_key->getSKeyBound() << "\n";
        bgv::secret->writeTo(file);
    });
}

void load_secret_key(char *path, uint64_t offset) {
    using namespace bgv;
    std::ifstream file = opened_at(path, offset);
    const double bound = read_line<double>(file);
    secret_key = std::make_unique<helib::SecKey>(slots().context);
    secret_key->ImportSecKey(DoubleCRT::readFrom(file, slots().context), bound, slots().t, 1);
}

void save_server_keys(char *path) {
    using namespace bgv;
    append_to(path, [](std::ostream &file) {
        static_cast<const helib::PubKey &>(*secret_key).writeTo(file);
        file << encrypted_key.size() << "\n";
        for (const auto &[number, held] : encrypted_key) held->value.writeTo(file << number << "\n");
    });
}

void load_server_keys(char *path, uint64_t offset) {
    using namespace bgv;
    std::ifstream file = opened_at(path, offset);
    loaded_public_key.reset(new helib::PubKey(helib::PubKey::readFrom(file, slots().context)));
    for (long count = read_line<long>(file); count; count--) {
        const long number = read_line<long>(file);
        encrypted_key[number] = std::make_shared<Register>(Ctxt::readFrom(file, *loaded_public_key));
    }
}

void expand_key() {
    using namespace bgv;
    encrypted_key = KeyTransport(slots(), KEY_LAYOUT).expanded(encrypted_key);
}

void evaluate(Lanes *known) {
    using namespace bgv;
    Server server(slots(), PATHS, *known, encrypted_key);
    transcipher(server);
}

void save_result(char *path) {
    using namespace bgv;
    append_to(path, [](std::ostream &file) { shrunk(*latest, RESULT_CAPACITY)->value.writeTo(file); });
}

uint64_t load_result(char *path, uint64_t offset) {
    using namespace bgv;
    std::ifstream file = opened_at(path, offset);
    latest.emplace(Ctxt::readFrom(file, *secret_key));
    return uint64_t(file.tellg());
}

double decrypt_result(uint64_t *values) {
    using namespace bgv;
    const Ctxt &ciphertext = *latest;
    if (!ciphertext.isCorrect()) throw std::runtime_error("the capacity ran out; export again with more --bits");
    NTL::ZZX polynomial;
    secret_key->Decrypt(polynomial, ciphertext);
    const std::vector<uint64_t> decoded = slots().decode(polynomial);
    std::copy(decoded.begin(), decoded.end(), values);
    return ciphertext.capacity();
}
