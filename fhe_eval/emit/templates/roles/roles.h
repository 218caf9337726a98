// The commands of `transcipher`. Written by fhe-explorer; the same for any design and BGV library.
#pragma once

#include <chrono>
#include <functional>
#include <iostream>

#include "messages.h"
#include "progress.h"
#include "scheme.h"

namespace roles {

using namespace messages;
using files::Input;
using files::Output;
using Blocks = std::vector<Word>;
using Clock = std::chrono::steady_clock;

constexpr char HELP[] = R"(
  transcipher                              check and time one batch, on random data
  transcipher keygen CLIENT SERVER         make keys in two folders; SERVER holds no secret
  transcipher encrypt CLIENT MESSAGE SENT  encrypt the file MESSAGE with the cipher
  transcipher serve SERVER SENT RESULT     turn SENT into BGV ciphertexts of the message
  transcipher decrypt CLIENT RESULT MESSAGE
                                           decrypt RESULT with the secret BGV key. If the server computes a function,
                                           MESSAGE gets its results in decimal, one to a line
  transcipher import [--decimal] CLIENT NONCE CIPHERTEXT SENT
                                           make SENT of what another program encrypted under the key in
                                           CLIENT/cipher.key, from block 0 on. CIPHERTEXT holds bytes, or with
                                           --decimal its elements. NONCE is decimal, or hexadecimal after 0x.

The ciphertext is not authenticated: whoever can alter SENT or RESULT can alter the message unnoticed.
No file is overwritten. CLIENT/usage records the nonces and counts the blocks towards the cipher's data limit,
so never encrypt from two copies of CLIENT, or from an older one.
A long command reports its progress on the standard error.
The exit status is 1 if a check fails or a key is used up, and 2 for bad input.
)";

struct KeyFile {
    const char *name, *kind;
};
constexpr KeyFile CIPHER_KEY{"/cipher.key", "the cipher's key"}, SECRET_KEY{"/bgv.key", "a secret BGV key"};
constexpr KeyFile SERVER_KEYS{"/server.keys", "a server's keys"};
constexpr char SENT[] = "a message from a client", RESULT[] = "a server's result";

// ---- One batch ----

// Makes the cipher's keys, which it gives, and the BGV keys.
inline Blocks make_all_keys() {
    progress::begin("making the keys");
    Blocks keys;
    Lanes secrets;
    for (size_t k = 0; k < SYMMETRIC_KEYS; k++) {
        keys.push_back(random_word(KEY_LENGTH, LARGEST_KEY_ELEMENT));
        secrets.push_back({nullptr, Word(CLIENT_VALUES)});
        client_values(secrets[k].values.data(), keys[k].data(), nullptr, nullptr);
    }
    make_keys(&secrets);
    return keys;
}

// A message's blocks are dealt out to the keys in turn, and each key numbers its own from 0.
inline Word encrypted_block(const Blocks &keys, const Nonces &nonces, uint64_t index, const Word &plaintext) {
    static draws drawn;
    if (index % SYMMETRIC_KEYS == 0) nonces.draw_block(&drawn, index / SYMMETRIC_KEYS);
    Word ciphertext(CIPHERTEXT_LENGTH);
    encrypt_block(ciphertext.data(), keys[index % SYMMETRIC_KEYS].data(), &drawn, plaintext.data());
    return ciphertext;
}

// What is done with each ciphertext of a result, as soon as the server has it.
inline std::function<void()> on_result;

// All the server's work on a batch, with a block for each lane, of a message of so many blocks. Gives the time at which
// the work in the clear ended.
inline Clock::time_point serve_batch(const Nonces &nonces, uint64_t batch, uint64_t blocks, const Blocks &sent) {
    progress::begin("transciphering " + progress::counted("batch", batch + 1, shares(blocks, BLOCKS)));
    std::vector<draws> drawn(BLOCKS_DRAWN);
    for (size_t block = 0; block < BLOCKS_DRAWN; block++) nonces.draw_block(&drawn[block], batch * BLOCKS_DRAWN + block);
    const Word no_key(KEY_LENGTH);
    const uint64_t left = blocks - batch * BLOCKS;
    Lanes known;
    known.last = left <= BLOCKS;
    for (size_t lane = 0; lane < LANES; lane++) {
        known.push_back({&drawn[lane % BLOCKS_DRAWN], Word(PUBLIC_VALUES), lane >= std::min<uint64_t>(left, BLOCKS)});
        public_values(known[lane].values.data(), no_key.data(), known[lane].drawn, sent[lane].data());
    }
    const Clock::time_point ready = Clock::now();
    evaluate(&known);
    return ready;
}

// A batch's results, decrypted one ciphertext after another.
struct Received {
    Blocks results = Blocks(SUMS ? 1 : BLOCKS, Word(std::size(OUTPUT_NUMBERS)));
    double capacity = INFINITY;  // the least
    size_t taken = 0;

    void take_latest() {
        std::vector<uint64_t> slots(LANES * LANE_LENGTH);
        capacity = std::min(capacity, decrypt_result(slots.data()));
        for (size_t i = 0; i < std::size(OUTPUT_NUMBERS); i++)
            for (size_t lane = 0; OUTPUT_NUMBERS[i] == taken && lane < results.size(); lane++)
                results[lane][i] = elem(slots[lane * LANE_LENGTH + OUTPUT_POSITIONS[i]] >> DROPPED_BITS & OUTPUT_MASK);
        taken++;
    }
};

// A block as the server hands it out.
inline Word handed_out(const Word &block) {
    if (PARTS == 1) return block;
    Word bits;
    for (elem element : block)
        for (unsigned bit = PARTS; bit--;) bits.push_back(element >> bit & 1);
    return bits;
}

inline string decimal_line(const Word &word) {
    string line;
    for (elem element : word) line += std::to_string(element) + " ";
    line.back() = '\n';
    return line;
}

// ---- The commands ----

inline void self_test() {
    std::cout << "parameters: " << PARAMETERS << std::endl;
    const Clock::time_point begun = Clock::now();
    const Blocks keys = make_all_keys();
    const Clock::time_point sent_keys = Clock::now();
    progress::begin("expanding the cipher's key");
    expand_key();
    const Clock::time_point set_up = Clock::now();
    Nonces nonces;
    while (nonces.size() < Nonces::needed_for(BLOCKS_DRAWN)) nonces.push_back(random_nonce());
    Blocks message(LANES, Word(PLAINTEXT_LENGTH)), ciphertext(LANES, Word(CIPHERTEXT_LENGTH));
    for (size_t lane = 0; lane < BLOCKS; lane++) {
        message[lane] = COMPUTES ? KNOWN_BLOCKS[lane % KNOWN_BLOCKS.size()] : random_word(PLAINTEXT_LENGTH, LARGEST_PLAINTEXT_ELEMENT);
        ciphertext[lane] = encrypted_block(keys, nonces, lane, message[lane]);
    }
    // For a design without decryption, the server runs the cipher forward.
    const Blocks &sent = DECRYPTABLE ? ciphertext : message, &expected = DECRYPTABLE ? message : ciphertext;

    Received received;
    Clock::duration decrypting{};
    on_result = [&] {
        const Clock::time_point before = Clock::now();
        received.take_latest();
        decrypting += Clock::now() - before;
    };
    const Clock::time_point start = Clock::now(), ready = serve_batch(nonces, 0, BLOCKS, sent);
    const Clock::time_point end = Clock::now() - decrypting;

    size_t wrong = 0;
    for (size_t lane = 0; lane < received.results.size(); lane++)
        wrong += received.results[lane] != (COMPUTES ? KNOWN_RESULTS[lane % KNOWN_RESULTS.size()] : handed_out(expected[lane]));
    if (wrong) throw std::runtime_error(std::to_string(wrong) + " blocks came back wrong");
    const auto seconds = [](Clock::duration time) { return std::chrono::duration<double>(time).count(); };
    const size_t bits = BLOCKS * PLAINTEXT_LENGTH * MESSAGE_BITS;
    std::cout << "verified: " << bits << " message bits, " << received.capacity << " bits of capacity left\n"
              << "setup_seconds: " << seconds(set_up - begun) << "\n"
              << "expansion_seconds: " << seconds(set_up - sent_keys) << "\n"
              << "eval_seconds: " << seconds(end - start) << "\n"
              << "public_seconds: " << seconds(ready - start) << "\n"
              << "ms_per_bit: " << 1000 * seconds(end - start) / double(bits) << std::endl;
}

inline void keygen(const string &client, const string &server) {
    for (const string &folder : {client, server})
        for (const char *name : {CIPHER_KEY.name, SECRET_KEY.name, SERVER_KEYS.name, Ledger::NAME})
            files::refuse_existing(folder + name);
    files::make_folder(client, 0700);
    files::make_folder(server, 0755);
    if (*std::filesystem::relative(client, server).begin() != "..")
        throw BadInput("CLIENT holds secrets, so it must lie outside SERVER");

    const files::Fields fields = {{"key pair", hexadecimal(random_word(16, 255))}};
    Output cipher_key(client + CIPHER_KEY.name, files::SECRET, CIPHER_KEY.kind, fields);
    Output secret_key(client + SECRET_KEY.name, files::SECRET, SECRET_KEY.kind, fields);
    Output ledger(client + Ledger::NAME, files::SECRET, Ledger::KIND, fields);
    Output server_keys(server + SERVER_KEYS.name, files::PUBLIC, SERVER_KEYS.kind, fields);
    for (const Word &key : make_all_keys()) cipher_key.write(decimal_line(key));
    save_secret_key(secret_key.temporary.data());
    save_server_keys(server_keys.temporary.data());
    for (Output *file : {&cipher_key, &secret_key, &ledger, &server_keys}) file->publish();
}

inline void write_sent(const string &path, const Input &key, const Nonces &nonces, const Extent &extent, const Packed &sent) {
    Output file(path, files::PUBLIC, SENT,
                {{"key pair", key.field("key pair")}, {"nonce", nonces.text()}, {"bytes", std::to_string(extent.bytes)}});
    file.write(sent.bytes);
    file.publish();
}

// So that a name that cannot be written costs none of the key's blocks.
inline void check_writable(const string &path) {
    files::refuse_existing(path);
    files::require(!access(std::filesystem::absolute(path).parent_path().c_str(), W_OK), "write " + path);
}

inline Extent stated_extent(const Input &file) {
    const auto bytes = decimals(file.field("bytes"), uint64_t(1) << 48);
    if (!bytes || bytes->size() != 1) throw file.damaged();
    return {bytes->front()};
}

inline void encrypt(const string &client, const string &message_path, const string &sent_path) {
    check_writable(sent_path);
    const Input key(client + CIPHER_KEY.name, CIPHER_KEY.kind);
    const auto elements = decimals(key.contents(), LARGEST_KEY_ELEMENT);
    if (!elements || elements->size() != SYMMETRIC_KEYS * KEY_LENGTH) throw key.damaged();
    Blocks keys;
    for (auto start = elements->begin(); start != elements->end(); start += KEY_LENGTH) keys.emplace_back(start, start + KEY_LENGTH);

    const Packed message{MESSAGE_BITS, files::read_all(message_path)};
    const Extent extent{message.bytes.size()};
    const Nonces nonces = Ledger(client, key).book(extent.blocks_per_key);
    Packed sent{CIPHERTEXT_BITS, string(extent.sent_bytes, 0)};
    Word plaintext(PLAINTEXT_LENGTH);
    progress::begin("encrypting");
    for (uint64_t block = 0; block < extent.blocks; block++) {
        progress::reach("block", block + 1, extent.blocks);
        for (size_t i = 0; i < PLAINTEXT_LENGTH; i++) plaintext[i] = noisy_element(message.get(block * PLAINTEXT_LENGTH + i));
        const Word ciphertext = encrypted_block(keys, nonces, block, plaintext);
        for (uint64_t i = 0, at = block * CIPHERTEXT_LENGTH; i < CIPHERTEXT_LENGTH && at < extent.sent_elements; i++, at++)
            sent.set(at, ciphertext[i]);
    }
    write_sent(sent_path, key, nonces, extent, sent);
}

inline std::vector<uint64_t> foreign_elements(const string &path, bool decimal) {
    const Packed given{CIPHERTEXT_BITS, files::read_all(path)};
    if (decimal) {
        if (const auto elements = decimals(given.bytes, LARGEST_CIPHERTEXT_ELEMENT)) return *elements;
        throw BadInput(path + " must hold only decimal numbers from 0 to " + std::to_string(LARGEST_CIPHERTEXT_ELEMENT));
    }
    if (LARGEST_CIPHERTEXT_ELEMENT & (LARGEST_CIPHERTEXT_ELEMENT + 1) || 8 * given.bytes.size() % CIPHERTEXT_BITS)
        throw BadInput("the bytes of " + path + " are not whole elements of this cipher; give the elements with --decimal");
    std::vector<uint64_t> elements(8 * given.bytes.size() / CIPHERTEXT_BITS);
    for (size_t i = 0; i < elements.size(); i++) elements[i] = given.get(i);
    return elements;
}

// The message is taken to be all the whole bytes that the elements carry.
inline void import_ciphertext(const string &client, const string &nonce, const string &path, const string &sent_path, bool decimal) {
    check_writable(sent_path);
    const Input key(client + CIPHER_KEY.name, CIPHER_KEY.kind);
    const std::vector<uint64_t> elements = foreign_elements(path, decimal);
    if (elements.empty()) throw BadInput(path + " is empty, so the program that wrote it may have failed");
    if (WHOLE_BLOCKS && elements.size() % CIPHERTEXT_LENGTH)
        throw BadInput(path + " must hold whole blocks of " + std::to_string(CIPHERTEXT_LENGTH) + " elements");
    const uint64_t blocks = shares(elements.size(), CIPHERTEXT_LENGTH);
    const Extent extent{(WHOLE_BLOCKS ? blocks * PLAINTEXT_LENGTH : elements.size()) * MESSAGE_BITS / 8};
    Packed sent{CIPHERTEXT_BITS, string(extent.sent_bytes, 0)};
    for (uint64_t i = 0; i < extent.sent_elements; i++) sent.set(i, elements[i]);
    write_sent(sent_path, key, Ledger(client, key).book(shares(blocks, SYMMETRIC_KEYS), parse_nonce(nonce)), extent, sent);
}

inline void serve(const string &server, const string &sent_path, const string &result_path) {
    check_writable(result_path);
    Input keys(server + SERVER_KEYS.name, SERVER_KEYS.kind);
    const Input file(sent_path, SENT, keys);
    const Extent extent = stated_extent(file);
    const Nonces nonces = Nonces::parse(file.field("nonce"));
    const Packed sent{CIPHERTEXT_BITS, file.contents()};
    if (sent.bytes.size() != extent.sent_bytes || nonces.size() != Nonces::needed_for(extent.blocks_per_key)) throw file.damaged();

    Output result(result_path, files::PUBLIC, RESULT, {{"key pair", keys.field("key pair")}, {"bytes", file.field("bytes")}});
    load_server_keys(keys.path.data(), keys.offset);
    progress::begin("expanding the cipher's key");
    expand_key();
    for (uint64_t batch = 0; batch < extent.batches; batch++) {
        Blocks blocks(LANES, Word(CIPHERTEXT_LENGTH));
        for (uint64_t i = 0; i < BLOCKS * CIPHERTEXT_LENGTH; i++) {
            const uint64_t element = sent.get(batch * BLOCKS * CIPHERTEXT_LENGTH + i);
            if (element > LARGEST_CIPHERTEXT_ELEMENT) throw file.damaged();
            blocks[i / CIPHERTEXT_LENGTH][i % CIPHERTEXT_LENGTH] = elem(element);
        }
        on_result = [&] {
            if (!SUMS || batch + 1 == extent.batches) save_result(result.temporary.data());
        };
        serve_batch(nonces, batch, extent.blocks, blocks);
    }
    progress::begin("finishing the result's file");
    result.publish();
}

// Appends a block's bits to the message, but for those past its end.
inline void append_block(Packed &message, const Extent &extent, uint64_t number, const Word &block) {
    const uint64_t first = number * block.size(), end = std::min(first + block.size(), extent.elements * PARTS);
    message.bytes.resize(std::min(extent.bytes, shares(end * message.width, 8)));
    for (uint64_t at = first; at < end; at++) {
        const uint64_t bits = block[at - first] / SPACING;
        if (bits >> (message.width - 1) > 1)
            throw std::runtime_error("element " + std::to_string(at) + " of the result is " + std::to_string(block[at - first]) + ", which stands for no bits of a message");
        message.set(at, bits);
    }
}

inline void decrypt(const string &client, const string &result_path, const string &message_path) {
    check_writable(message_path);
    Input key(client + SECRET_KEY.name, SECRET_KEY.kind), result(result_path, RESULT, key);
    const Extent extent = stated_extent(result);
    load_secret_key(key.path.data(), key.offset);
    Packed message{MESSAGE_BITS / PARTS, ""};
    const uint64_t results = SUMS ? std::min<uint64_t>(1, extent.blocks) : extent.blocks;
    double capacity = INFINITY;
    for (uint64_t done = 0, offset = result.offset; done < results;) {
        progress::begin("decrypting " + progress::counted("batch", done / BLOCKS + 1, shares(results, BLOCKS)));
        Received received;
        while (received.taken < OUTPUT_CIPHERTEXTS) {
            if (offset >= std::filesystem::file_size(result_path)) throw result.damaged();
            progress::reach("ciphertext", received.taken + 1, OUTPUT_CIPHERTEXTS);
            offset = load_result(result.path.data(), offset);
            received.take_latest();
        }
        capacity = std::min(capacity, received.capacity);
        for (size_t lane = 0; lane < received.results.size() && done < results; lane++, done++) {
            if (COMPUTES) message.bytes += decimal_line(received.results[lane]);
            if (!COMPUTES) append_block(message, extent, done, received.results[lane]);
        }
    }
    Output file(message_path, files::SECRET);
    file.write(message.bytes);
    file.publish();
    if (results) std::cout << "The result had " << capacity << " bits of capacity left." << std::endl;
}

inline void dispatch(std::vector<string> words) {
    const auto take = [&](const char *flag) {
        const auto found = std::find(words.begin(), words.end(), flag);
        return found != words.end() && (words.erase(found), true);
    };
    if (take("--help") || take("-h")) {
        std::cout << "Transciphers " << DESIGN << " (" << PARAMETERS << ").\n" << HELP << std::flush;
        return;
    }
    if (words.empty()) return self_test();
    const string command = words[0];
    const bool decimal = command == "import" && take("--decimal");
    const std::map<string, size_t> counts = {{"keygen", 2}, {"encrypt", 3}, {"serve", 3}, {"decrypt", 3}, {"import", 4}};
    if (!counts.count(command)) throw BadInput("there is no command " + command + "; see --help");
    for (const string &word : words)
        if (word.empty() || word[0] == '-') throw BadInput("\"" + word + "\" is neither a name nor an option of " + command + "; see --help");
    if (words.size() != 1 + counts.at(command))
        throw BadInput(command + " takes " + std::to_string(counts.at(command)) + " arguments; see --help");
    if (!DECRYPTABLE) throw BadInput(string(DESIGN) + " has no decryption, so this program can only time it");
    if (command == "keygen") {
        keygen(words[1], words[2]);
        if (*WARNING) std::cerr << "warning: " << WARNING << "\n";
        if (!USES_NONCE && !KEYSTREAM) std::cerr << "warning: this cipher takes no nonce, so equal blocks encrypt alike\n";
    }
    if (command == "encrypt") encrypt(words[1], words[2], words[3]);
    if (command == "serve") serve(words[1], words[2], words[3]);
    if (command == "decrypt") decrypt(words[1], words[2], words[3]);
    if (command == "import") import_ciphertext(words[1], words[2], words[3], words[4], decimal);
}

}  // namespace roles

void deliver() { roles::on_result(); }

void reach_part(size_t number, size_t total) { progress::reach("part", number, total); }

void fail(const char *message, int status) {
    files::remove_unfinished();
    std::cerr << "transcipher: " << message << std::endl;
    _exit(status);
}

int run_command(int count, char **arguments) {
    files::remove_unfinished_on_signals();
    try {
        progress::begin("reading the files and the keys");
        const progress::Reporter reporter;
        roles::dispatch({arguments + 1, arguments + count});
    } catch (const files::BadInput &error) {
        fail(error.what(), 2);
    } catch (const std::filesystem::filesystem_error &error) {
        fail(error.what(), 2);
    } catch (const std::exception &error) {
        fail(error.what(), 1);
    }
    files::unfinished.clear();
    return 0;
}
