// From a plaintext to the values in HElib's slots. Written by fhe-explorer; the same for any design.
//
// Slot i holds the plaintext modulo the i-th factor of the cyclotomic polynomial. HElib's own `decode` divides the whole
// plaintext by each factor in turn, which takes several times as long as decrypting. Here the divisions form a tree.
#pragma once

#include <helib/helib.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace bgv {

// Node 1 is the product of all the factors. Node i is that of the nodes 2i and 2i + 1, and the factors come last.
template <class Polynomial>
class RemainderTree {
  public:
    explicit RemainderTree(const helib::Context &context) : count_(size_t(context.getNSlots())), nodes_(count_) {
        for (const NTL::ZZX &factor : context.getAlMod().getFactorsOverZZ()) nodes_.push_back(NTL::conv<Polynomial>(factor));
        for (size_t i = count_; --i;) nodes_[i] = nodes_[2 * i] * nodes_[2 * i + 1];
    }

    std::vector<Polynomial> residues(const NTL::ZZX &plaintext) const {
        std::vector<Polynomial> all(2 * count_);
        all[0] = NTL::conv<Polynomial>(plaintext);
        for (size_t i = 1; i < all.size(); i++) all[i] = all[i / 2] % nodes_[i];
        return {all.begin() + std::ptrdiff_t(count_), all.end()};
    }

  private:
    size_t count_;
    std::vector<Polynomial> nodes_;
};

// For slots that hold integers modulo p^r.
class IntegerDecoder {
  public:
    explicit IntegerDecoder(const helib::Context &context) : modulus_(context.getPPowR()) {
        const NTL::zz_pPush pushed(modulus_);
        tree_.emplace(context);
    }

    std::vector<uint64_t> operator()(const NTL::ZZX &plaintext) const {
        const NTL::zz_pPush pushed(modulus_);
        std::vector<uint64_t> values;
        for (const NTL::zz_pX &residue : tree_->residues(plaintext)) values.push_back(uint64_t(NTL::rep(NTL::ConstTerm(residue))));
        return values;
    }

  private:
    NTL::zz_pContext modulus_;
    std::optional<RemainderTree<NTL::zz_pX>> tree_;
};

// For slots that hold elements of GF(2^degree). A value is the residue's coordinates in the basis 1, g, g^2, ...
class BinaryDecoder {
  public:
    // `generator` is the plaintext that has g in every slot.
    BinaryDecoder(const helib::Context &context, long degree, const NTL::ZZX &generator) : tree_(context) {
        const std::vector<NTL::GF2X> generators = tree_.residues(generator);
        for (size_t slot = 0; slot < generators.size(); slot++) {
            const NTL::GF2X factor = NTL::conv<NTL::GF2X>(context.getAlMod().getFactorsOverZZ()[slot]);
            Basis &basis = bases_.emplace_back();
            NTL::GF2X power(1);
            for (long bit = 0; bit < degree; bit++, power = power * generators[slot] % factor)
                basis.push_back(reduced({power, uint64_t(1) << bit}, basis));
        }
    }

    std::vector<uint64_t> operator()(const NTL::ZZX &plaintext) const {
        std::vector<uint64_t> values;
        for (const NTL::GF2X &residue : tree_.residues(plaintext)) values.push_back(reduced({residue, 0}, bases_[values.size()]).value);
        return values;
    }

  private:
    struct Row {
        NTL::GF2X residue;
        uint64_t value;
    };
    using Basis = std::vector<Row>;  // no row has the leading term of an earlier one

    // One pass of Gaussian elimination.
    static Row reduced(Row row, const Basis &basis) {
        for (const Row &pivot : basis) {
            if (NTL::IsZero(NTL::coeff(row.residue, NTL::deg(pivot.residue)))) continue;
            row.residue += pivot.residue;
            row.value ^= pivot.value;
        }
        return row;
    }

    RemainderTree<NTL::GF2X> tree_;
    std::vector<Basis> bases_;
};

}  // namespace bgv
