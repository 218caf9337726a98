// The steps of a transciphering schedule, on HElib's public interface. Written by fhe-explorer; the same for any design.
#pragma once

#include <helib/helib.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <vector>

#include "decoding.h"
#include "plain.h"

namespace bgv {

using helib::Ctxt;
using helib::DoubleCRT;
using helib::IndexSet;

// ---- Slots ----

// HElib's slots, arranged in lanes that X -> X^cycle rotates: position j takes position j + 1.
//
// HElib's slot i holds the plaintext at z^(1/T_i), for a root of unity z. A lane holds it at z^T, z^(T cycle), and so on.
// Each of those exponents is some p^e/T_i, and its value is then that of slot i under the e-th power of Frobenius.
class Slots {
  public:
    // `modulus` lists the exponents of the polynomial of a binary field. For the integers modulo p^r it is {1}.
    // A lane starts at that conjugate of its first exponent which is least modulo `anchor`. Automorphisms that are 1
    // modulo `anchor` then move the slots without applying Frobenius to them.
    Slots(const helib::Context &context, long cycle, long lane_length, const std::vector<long> &modulus, long anchor = 1)
        : context(context), lane_length(lane_length), degree(modulus.back()), t(context.getPPowR()) {
        for (long exponent : modulus) NTL::SetCoeff(modulus_, exponent);
        if (degree > 1) field_.emplace(context, NTL::conv<NTL::ZZX>(modulus_));
        const long m = context.getM(), count = context.getNSlots();
        const auto label = [&](long slot) { return NTL::InvMod(context.getZMStar().ith_rep(slot), m); };
        std::vector<Place> place_of(m);
        for (long slot = 0; slot < count; slot++)
            for (long e = 0, k = label(slot); e < context.getOrdP(); e++, k = NTL::MulMod(k, context.getP() % m, m))
                place_of[k] = {slot, e % degree};
        std::vector<bool> taken(count);
        for (long first = 0; first < count; first++) {
            if (taken[first]) continue;
            long start = label(first);
            for (long e = 0, k = start; e < context.getOrdP(); e++, k = NTL::MulMod(k, context.getP() % m, m))
                if (k % anchor < start % anchor) start = k;
            for (long j = 0, k = start; j < lane_length; j++, k = NTL::MulMod(k, cycle, m)) {
                places_.push_back(place_of[k]);
                taken[place_of[k].slot] = true;
            }
        }
    }

    // Lane after lane.
    std::vector<uint64_t> values(const Plain &plain, const Lanes &lanes) const {
        std::vector<uint64_t> all(places_.size());
        plain.fill(all.data(), all.size(), lane_length, lanes);
        if (plain.negated && degree == 1)
            for (uint64_t &value : all) value = (t - value) % t;
        return all;
    }

    // The same values in every lane.
    std::vector<uint64_t> repeated(const std::vector<uint64_t> &lane) const {
        std::vector<uint64_t> all;
        while (all.size() < places_.size()) all.insert(all.end(), lane.begin(), lane.end());
        return all;
    }

    // The integer that fills every slot, if there is one. It needs no encoding.
    std::optional<long> integer(const std::vector<uint64_t> &values) const {
        if (values[0] >= uint64_t(t) || !are_alike(values)) return {};
        return long(values[0]);
    }

    // An element of the field that fills every slot is encoded only once.
    helib::EncodedPtxt encode(const std::vector<uint64_t> &values) const {
        const bool kept = field_ && are_alike(values) && scalars_.size() < MOST_SCALARS;
        if (are_alike(values) && scalars_.count(values[0])) return scalars_.at(values[0]);
        helib::EncodedPtxt encoded;
        if (field_) {
            std::vector<NTL::ZZX> slots(values.size());
            for (size_t i = 0; i < values.size(); i++)
                NTL::conv(slots[places_[i].slot], element(frobenius(values[i], (degree - places_[i].twist) % degree)));
            field_->encode(encoded, slots);
        } else {
            std::vector<long> slots(values.size());
            for (size_t i = 0; i < values.size(); i++) slots[places_[i].slot] = long(values[i]);
            context.getEA().encode(encoded, slots);
        }
        if (kept) scalars_.emplace(values[0], encoded);
        return encoded;
    }

    helib::zzX polynomial(const std::vector<uint64_t> &values) const {
        const auto k = integer(values);
        return k ? helib::zzX(NTL::INIT_SIZE, 1, *k) : encode(values).getBGV().getPoly();
    }

    std::vector<uint64_t> decode(const NTL::ZZX &plaintext) const {
        if (!decoder_) decoder_ = new_decoder();
        const std::vector<uint64_t> slots = decoder_(plaintext);
        std::vector<uint64_t> values;
        for (const Place &place : places_) values.push_back(frobenius(slots[place.slot], place.twist));
        return values;
    }

    // HElib's addConstant for an integer adds noise of up to t^2/4, and for a negative one it lowers the bound by that.
    void add(Ctxt &a, const std::vector<uint64_t> &values) const {
        const auto k = integer(values);
        if (!k) return a.addConstant(encode(values));
        if (t == 2) return a.addConstant(NTL::ZZ(*k));
        helib::EncodedPtxt constant;
        constant.resetBGV(helib::zzX(NTL::INIT_SIZE, 1, 2 * *k > t ? *k - t : *k), t, context);
        a.addConstant(constant);
    }

    // A ciphertext carries its noise bound in the clear, and `add` raises that by the size of what it adds. Here the
    // bound rises by HElib's figure for any plaintext, so that it tells nothing about the values.
    void add_secret(Ctxt &a, const helib::zzX &polynomial) const {
        a.addConstant(DoubleCRT(polynomial, context, a.getPrimeSet()), context.noiseBoundForMod(t, context.getPhiM()));
    }

    const helib::Context &context;
    const long lane_length, degree, t;

  private:
    struct Place {
        long slot, twist;
    };
    using Decoder = std::function<std::vector<uint64_t>(const NTL::ZZX &)>;

    static constexpr size_t MOST_SCALARS = 512;

    static bool are_alike(const std::vector<uint64_t> &values) {
        return std::equal(values.begin() + 1, values.end(), values.begin());
    }

    NTL::GF2X element(uint64_t value) const {
        NTL::GF2X polynomial;
        for (long bit = 0; bit < degree; bit++) NTL::SetCoeff(polynomial, bit, long(value >> bit & 1));
        return polynomial;
    }

    uint64_t frobenius(uint64_t value, long times) const {
        if (!times || value < 2) return value;
        NTL::GF2X image = element(value);
        while (times--) NTL::SqrMod(image, image, modulus_);
        value = 0;
        for (long bit = 0; bit < degree; bit++) value |= uint64_t(NTL::rep(NTL::coeff(image, bit))) << bit;
        return value;
    }

    Decoder new_decoder() const {
        if (t != 2) return IntegerDecoder(context);
        NTL::ZZX generator;
        if (field_) field_->encode(generator, std::vector<NTL::ZZX>(places_.size(), NTL::ZZX(NTL::INIT_MONO, 1)));
        return BinaryDecoder(context, degree, generator);
    }

    NTL::GF2X modulus_;
    std::optional<helib::EncryptedArray> field_;
    std::vector<Place> places_;
    mutable std::map<uint64_t, helib::EncodedPtxt> scalars_;
    mutable Decoder decoder_;  // made on first use, since the server needs none
};

// ---- Registers ----

struct Register {
    explicit Register(const Ctxt &ciphertext) : value(ciphertext) {}
    Ctxt value;
    std::optional<Ctxt> lowered;  // as it last entered a product
};
using Held = std::shared_ptr<Register>;
using Registers = std::map<long, Held>;

// The ciphertext (c0, c1), with the noise bound 1. `shape` is one over the same primes. Only reading one in makes a
// ciphertext from its parts, which are the last thing written before a 4-byte marker.
inline Ctxt from_parts(Ctxt shape, const DoubleCRT &c0, const DoubleCRT &c1) {
    std::stringstream parts, whole;
    helib::CtxtPart(c0).writeTo(parts);
    helib::CtxtPart(c1, helib::SKHandle(1, 1, 0)).writeTo(parts);
    shape.bumpNoiseBound(NTL::to_double(1 / shape.getNoiseBound()));
    shape.writeTo(whole);
    whole.seekp(-4 - std::streamoff(parts.tellp()), std::ios::end) << parts.rdbuf();
    shape.read(whole);
    return shape;
}

inline Ctxt times(Ctxt a, const DoubleCRT &polynomial, double size) {
    a.multByConstant(polynomial, size);
    return a;
}

// The natural logarithm of q over the noise, after switching to these primes.
inline double log_capacity_at(const Ctxt &a, const IndexSet &primes) {
    const double log_q = a.getContext().logOfProduct(primes);
    return log_q - NTL::log(a.getNoiseBound() * NTL::xexp(log_q - a.logOfPrimeSet()) + a.modSwitchAddedNoiseBound());
}

// With the fewest primes that keep `enough` bits of capacity. If it has less than that, it stays as it is.
inline Held shrunk(Ctxt a, double enough) {
    const helib::Context &context = a.getContext();
    for (long count = 1; count < a.getPrimeSet().card() && count <= context.getCtxtPrimes().card(); count++) {
        const IndexSet fewer = context.getCtxtPrimes(count);
        if (log_capacity_at(a, fewer) >= enough * std::log(2.0)) a.bringToSet(fewer);
    }
    return std::make_shared<Register>(a);
}

// ---- The client ----

// Its public key is an RLWE sample modulo Q and the special primes, as those in the switching keys are. Dropping those
// primes after encrypting leaves only rounding noise, about 11 bits less than PubKey::Encrypt does.
class Client {
  public:
    // Fills the empty `key`.
    Client(const Slots &slots, helib::SecKey &key, const std::vector<long> &automorphisms)
        : slots_(slots), context_(slots.context), key_(key),
          primes_(context_.getCtxtPrimes() | context_.getSpecialPrimes()), secret_(context_, primes_) {
        const double bound = secret_.sampleSmallBounded();
        key_.ImportSecKey(secret_, bound, slots.t, 2);
        for (long k : automorphisms) key_.GenKeySWmatrix(1, k);
        key_.setKeySwitchMap();

        Ctxt shape(key_);
        key_.Encrypt(shape, NTL::ZZX());
        shape.modUpToSet(primes_);
        DoubleCRT c0(context_, primes_), c1(context_, primes_);
        const DoubleCRT zero(0, context_, primes_), t(slots.t, context_, primes_);
        sample_noise_ = helib::RLWE(c0, c1, secret_, slots.t);
        basis_ = {from_parts(shape, c0, c1), from_parts(shape, t, zero), from_parts(shape, zero, t)};
    }

    // Encrypts under the public key.
    Ctxt encrypt(const helib::zzX &polynomial) const {
        const double widening = context_.getZMStar().getPow2() ? 1 : std::sqrt(context_.getM());
        DoubleCRT small(context_, primes_);
        double size = small.sampleSmallBounded();
        Ctxt a = times(basis_[0], small, size * sample_noise_);
        for (int part : {0, 1}) {
            size = small.sampleGaussianBounded(NTL::to_double(context_.getStdev()) * widening);
            a += times(basis_[1 + part], small, size * slots_.t * (part ? key_.getSKeyBound() : 1));
        }
        a.modDownToSet(context_.getCtxtPrimes());
        slots_.add_secret(a, polynomial);
        return a;
    }

    const DoubleCRT &secret() const { return secret_; }

  private:
    const Slots &slots_;
    const helib::Context &context_;
    helib::SecKey &key_;
    const IndexSet primes_;
    DoubleCRT secret_;
    std::vector<Ctxt> basis_;  // the sample, (t, 0) and (0, t)
    double sample_noise_;
};

// ---- The server ----

// Position j of each lane takes position j + shift + amount, raised to the power p^frobenius.
struct Move {
    long shift, frobenius;
    Source amount = nullptr;
};
using Path = std::vector<long>;
using Paths = std::map<std::pair<long, long>, Path>;

// The next partial sum over the slots is the last one under X -> X^element, plus an earlier one. The input is number 0.
struct Doubling {
    long element, earlier;
};

// One product with a clear vector, and the sum that it goes into.
struct Term {
    long result, input;
    Plain factor;
};

// A sum that adds terms over the same primes first, so that each set of primes is raised to the union only once.
class Sum {
  public:
    void add(const Ctxt &term, bool negative = false) {
        for (const Held &group : groups_)
            if (group->value.getPrimeSet() == term.getPrimeSet()) return group->value.addCtxt(term, negative);
        groups_.push_back(std::make_shared<Register>(term));
        if (negative) groups_.back()->value.negate();
    }

    // `like` is any ciphertext; it gives an empty sum its key.
    Held finish(const Ctxt &like) {
        if (groups_.empty()) add(like), add(like, true);
        IndexSet all;
        for (const Held &group : groups_) all.insert(group->value.getPrimeSet());
        for (const Held &group : groups_) group->value.modUpToSet(all);
        for (size_t i = 1; i < groups_.size(); i++) groups_[0]->value += groups_[i]->value;
        return groups_[0];
    }

  private:
    std::vector<Held> groups_;
};

// A key switch adds about p times the rounding noise. So the modulus is first raised until the noise covers that.
inline void relinearize(Ctxt &a) {
    const helib::Context &context = a.getContext();
    const NTL::xdouble scale = context.noiseBoundForUniform(0.25, context.getPhiM()) *
                               a.getPubKey().getKeySWmatrix({2, 1, 0}).noiseBound /
                               NTL::xexp(context.logOfProduct(context.getSpecialPrimes()));
    a.dropSmallAndSpecialPrimes();
    for (long i : context.getCtxtPrimes() / a.getPrimeSet()) {
        NTL::xdouble digits(0);
        for (const IndexSet &digit : context.getDigits())
            digits += NTL::xexp(context.logOfProduct(digit & a.getPrimeSet()));
        if (a.getNoiseBound() < digits * scale) a.modUpToSet(IndexSet(i));
    }
    a.reLinearize();
}

void hand_on(const Ctxt &result);  // in parties.h

// Each step names the registers that it writes, and then those that it reads. Inlined, the steps compile for minutes.
class Server {
    using List = std::initializer_list<long>;

  public:
    Server(const Slots &slots, const Paths &paths, const Lanes &known, Registers key)
        : slots_(slots), paths_(paths), known_(known), registers_(std::move(key)) {}

    Ctxt &operator[](long r) { return registers_.at(r)->value; }

    [[gnu::noinline]] Server &release(List dead) {
        for (long r : dead) registers_.erase(r);
        return *this;
    }

    [[gnu::noinline]] Server &sum(long result, List inputs, List weights = {}) {
        Sum total;
        for (size_t i = 0; i < inputs.size(); i++)
            add_multiple(total, (*this)[inputs.begin()[i]], weights.size() ? weights.begin()[i] : 1);
        return put(result, total.finish((*this)[*inputs.begin()]));
    }

    [[gnu::noinline]] Server &add_plain(long result, long input, const Plain &plain) {
        put(result, std::make_shared<Register>((*this)[input]));
        slots_.add((*this)[result], slots_.values(plain, known_));
        return *this;
    }

    // The sum of inputs[2i] inputs[2i + 1], relinearised once.
    [[gnu::noinline]] Server &product(long result, List inputs) {
        const Ctxt *noisiest[2] = {nullptr, nullptr};
        for (size_t i = 0; i < inputs.size(); i++) {
            const Ctxt &operand = (*this)[inputs.begin()[i]];
            if (!noisiest[i % 2] || operand.capacity() < noisiest[i % 2]->capacity()) noisiest[i % 2] = &operand;
        }
        const IndexSet primes = product_primes(*noisiest[0], *noisiest[1]);
        Sum total;
        for (const long *pair = inputs.begin(); pair != inputs.end(); pair += 2)
            total.add(tensor(lowered(pair[0], primes), lowered(pair[1], primes)));
        put(result, total.finish(*noisiest[0]));
        relinearize((*this)[result]);
        return *this;
    }

    [[gnu::noinline]] Server &move(List results, long input, std::initializer_list<Move> moves) {
        const std::vector<Held> images = moved(registers_.at(input), paths(moves));
        for (size_t i = 0; i < images.size(); i++) put(results.begin()[i], images[i]);
        return *this;
    }

    [[gnu::noinline]] Server &move_sum(long result, long input, std::initializer_list<Move> moves) {
        Sum total;
        for (const Held &image : moved(registers_.at(input), paths(moves))) total.add(image->value);
        return put(result, total.finish((*this)[input]));
    }

    [[gnu::noinline]] Server &plain_products(std::initializer_list<Term> terms) {
        std::map<long, long> uses;
        std::map<long, Sum> totals;
        for (const Term &term : terms) uses[term.input]++;
        for (const auto &[input, count] : uses) {  // a special prime costs one more transform for every constant
            const IndexSet primes = (*this)[input].getPrimeSet();
            if (count * (primes & slots_.context.getSpecialPrimes()).card() > 3 * primes.card()) (*this)[input].cleanUp();
        }
        std::map<std::vector<uint64_t>, std::vector<const Term *>> by_factor;
        for (const Term &term : terms) by_factor[slots_.values(term.factor, known_)].push_back(&term);
        for (const auto &[values, sharing] : by_factor) {
            if (const auto k = slots_.integer(values)) {
                for (const Term *term : sharing) add_multiple(totals[term->result], (*this)[term->input], *k);
                continue;
            }
            IndexSet primes;
            for (const Term *term : sharing) primes.insert((*this)[term->input].getPrimeSet());
            const helib::FatEncodedPtxt factor(slots_.encode(values), primes);
            for (const Term *term : sharing) {
                Ctxt product = (*this)[term->input];
                product.multByConstant(factor);
                totals[term->result].add(product);
            }
        }
        for (auto &[result, total] : totals) put(result, total.finish((*this)[terms.begin()->input]));
        return *this;
    }

    // Adds the input to those of the earlier batches, which `carried` keeps. In the last batch, every slot then gets the
    // sum over all the slots.
    [[gnu::noinline]] Server &total(long result, long input, const std::vector<Doubling> &doublings) {
        static Registers carried;
        std::vector<Ctxt> sums = {(*this)[input]};
        if (carried.count(result)) sums[0] += carried[result]->value;
        carried[result] = std::make_shared<Register>(sums[0]);
        if (!known_.last) return put(result, carried[result]);
        carried.erase(result);
        for (const Doubling &each : doublings) {
            Ctxt image = sums.back();
            image.smartAutomorph(each.element);
            sums.push_back(image += sums[each.earlier]);
        }
        return put(result, std::make_shared<Register>(sums.back()));
    }

    // Drops the special primes that a key switch leaves. Otherwise each sum that reads the register would take them on,
    // and would have to drop them in turn.
    [[gnu::noinline]] Server &settle(List registers) {
        for (long r : registers) (*this)[r].cleanUp();
        return *this;
    }

    // Hands on a finished ciphertext of the result.
    [[gnu::noinline]] Server &output(long r) {
        hand_on((*this)[r]);
        return *this;
    }

    // Exact division by p.
    [[gnu::noinline]] Server &divide(long result, long input) {
        put(result, std::make_shared<Register>((*this)[input]));
        (*this)[result].divideByP();
        return *this;
    }

    // Result i is the input at place(i).
    [[gnu::noinline]] Server &select(List results, List inputs, Source place) {
        for (size_t i = 0; i < results.size(); i++)
            put(results.begin()[i], registers_.at(inputs.begin()[place(known_[0], i)]));
        return *this;
    }

    // A 0/1 matrix, by the method of four Russians: each run of columns gets a table of the sums that rows take from it.
    [[gnu::noinline]] Server &bit_matrix(List results, List inputs, Source entry, size_t run) {
        std::vector<Sum> totals(results.size());
        for (size_t start = 0; start < inputs.size(); start += run) {
            const size_t width = std::min(run, inputs.size() - start);
            std::vector<Held> table(size_t(1) << width);
            for (size_t j = 0; j < width; j++) table[size_t(1) << j] = registers_.at(inputs.begin()[start + j]);
            for (size_t row = 0; row < totals.size(); row++) {
                size_t subset = 0;
                for (size_t j = 0; j < width; j++) subset |= entry(known_[0], row * inputs.size() + start + j) << j;
                if (subset) totals[row].add(table_entry(table, subset));
            }
        }
        for (size_t row = 0; row < totals.size(); row++)
            put(results.begin()[row], totals[row].finish((*this)[*inputs.begin()]));
        return *this;
    }

  private:
    Server &put(long r, Held value) {
        registers_[r] = std::move(value);
        return *this;
    }

    static void add_multiple(Sum &total, const Ctxt &term, long weight) {
        weight %= term.getPtxtSpace();
        if (std::abs(weight) == 1) return total.add(term, weight < 0);
        if (weight == 0) return;
        Ctxt multiple = term;
        multiple.multByConstant(NTL::ZZ(weight));
        total.add(multiple);
    }

    static const Ctxt &table_entry(std::vector<Held> &table, size_t subset) {
        if (!table[subset]) {
            const size_t lowest = subset & -subset;
            table[subset] = std::make_shared<Register>(table_entry(table, subset - lowest));
            table[subset]->value += table[lowest]->value;
        }
        return table[subset]->value;
    }

    // The primes that HElib would choose for a product. Where its chain has no modulus of the right size it takes the
    // next one below, but the next one above may keep more capacity.
    static IndexSet product_primes(const Ctxt &a, const Ctxt &b) {
        const helib::Context &context = a.getContext();
        const double high = std::min(a.naturalSize(), b.naturalSize()), low = high - 4 * std::log(2.0);
        const auto nearest = [&](bool above) {
            return context.getModSizeTable().getSet4Size(low, high, a.getPrimeSet(), b.getPrimeSet(), above);
        };
        const auto kept = [&](const IndexSet &primes) {
            return log_capacity_at(a, primes) + log_capacity_at(b, primes) - context.logOfProduct(primes);
        };
        const IndexSet below = nearest(false);
        if (context.logOfProduct(below) >= low || high >= context.logOfProduct(context.getCtxtPrimes())) return below;
        const IndexSet above = nearest(true);
        return kept(above) > kept(below) ? above : below;
    }

    // Switching an operand down is most of a product's time, and S-boxes use an operand several times.
    const Ctxt &lowered(long r, const IndexSet &primes) {
        Register &held = *registers_.at(r);
        if (!held.lowered || held.lowered->getPrimeSet() != primes) held.lowered.emplace(held.value).bringToSet(primes);
        return *held.lowered;
    }

    // multLowLvl picks its primes from the noise bounds. Scaling those for the call keeps it on the operands' own primes,
    // and scaling the result back gives the true bound, which is the product of theirs.
    static Ctxt tensor(Ctxt a, Ctxt b) {
        const IndexSet primes = a.getPrimeSet();
        double scale = 1;
        for (Ctxt *operand : {&a, &b}) {
            const double factor = std::exp(operand->naturalSize() - operand->logOfPrimeSet()) / 4;
            operand->bumpNoiseBound(factor);
            scale *= factor;
        }
        a.multLowLvl(b, true);
        if (a.getPrimeSet() != primes) throw std::runtime_error("this release of HElib moved a product to other primes");
        a.bumpNoiseBound(1 / scale);
        return a;
    }

    std::vector<Path> paths(std::initializer_list<Move> moves) const {
        std::vector<Path> all;
        for (const Move &move : moves) {
            const long shift = move.shift + (move.amount ? long(move.amount(known_[0], 0)) : 0);
            all.push_back(paths_.at({shift % slots_.lane_length, move.frobenius}));
        }
        return all;
    }

    // A ciphertext taken along each path. Paths share their first steps.
    static std::vector<Held> moved(const Held &a, const std::vector<Path> &paths) {
        std::vector<Held> results(paths.size(), a);
        std::map<long, std::vector<size_t>> by_head;
        for (size_t i = 0; i < paths.size(); i++)
            if (!paths[i].empty()) by_head[paths[i][0]].push_back(i);
        if (by_head.size() > 1) a->value.cleanUp();
        for (const auto &[head, members] : by_head) {
            const Held image = std::make_shared<Register>(a->value);
            image->value.smartAutomorph(head);
            std::vector<Path> tails;
            for (size_t i : members) tails.emplace_back(paths[i].begin() + 1, paths[i].end());
            const std::vector<Held> ends = moved(image, tails);
            for (size_t i = 0; i < members.size(); i++) results[members[i]] = ends[i];
        }
        return results;
    }

    const Slots &slots_;
    const Paths &paths_;
    const Lanes &known_;
    Registers registers_;
};

}  // namespace bgv
