// The two places where the adapter goes past HElib's public interface.
#pragma once

#include <helib/Context.h>
#include <helib/Ctxt.h>
#include <helib/keys.h>

#include <memory>
#include <new>
#include <vector>

namespace adapter {

using helib::Context;
using helib::Ctxt;
using helib::DoubleCRT;
using helib::IndexSet;

// Hoisting, long sums and the wide public key need private members. An explicit instantiation may name them, so this
// is standard C++, and an HElib whose members differ fails to compile instead of misbehaving.
//
// A ciphertext over the primes with product q holds the plaintext (Σ part_i·s^i mod q) / (factor·q) mod t.
std::vector<helib::CtxtPart>& parts(Ctxt&);
IndexSet& primes(Ctxt&);
NTL::xdouble& noise(Ctxt&);
long& factor(Ctxt&);
const DoubleCRT& secret(const helib::SecKey&);
void tensor_product(Ctxt& out, const Ctxt&, const Ctxt&);
void add_switched_digits(Ctxt& out, const helib::KeySwitch&, std::vector<DoubleCRT>& digits);  // spoils the digits

template <auto Parts, auto Primes, auto Noise, auto Factor, auto Tensor, auto Switch, auto Secrets>
struct Access {
  friend std::vector<helib::CtxtPart>& parts(Ctxt& a) { return a.*Parts; }
  friend IndexSet& primes(Ctxt& a) { return a.*Primes; }
  friend NTL::xdouble& noise(Ctxt& a) { return a.*Noise; }
  friend long& factor(Ctxt& a) { return a.*Factor; }
  friend const DoubleCRT& secret(const helib::SecKey& key) { return (key.*Secrets)[0]; }
  friend void tensor_product(Ctxt& out, const Ctxt& a, const Ctxt& b) { (out.*Tensor)(a, b); }
  friend void add_switched_digits(Ctxt& out, const helib::KeySwitch& key, std::vector<DoubleCRT>& digits) {
    (out.*Switch)(key, digits);
  }
};
template struct Access<&Ctxt::parts, &Ctxt::primeSet, &Ctxt::noiseBound, &Ctxt::intFactor, &Ctxt::tensorProduct,
                       &Ctxt::keySwitchDigits, &helib::SecKey::sKeys>;

// A context for (m, p, r, bits, c) without slot tables.
//
// HElib's constructor factors Φ_m modulo p and tabulates every slot, which takes minutes for large d and 8·n·slots
// bytes or more. Keys and ciphertexts use nothing of that but p^r. So the tables are built for a tiny ring, and the
// real ring takes its place before the modulus chain is made. The context's EncryptedArray must never be used.
inline std::unique_ptr<Context> context_without_slots(long m, long p, long r, long bits, long c) {
  std::unique_ptr<Context> context(
      helib::ContextBuilder<helib::BGV>().m(p == 3 ? 4 : 3).p(p).r(r).buildModChain(false).buildPtr());
  auto* ring = const_cast<helib::PAlgebra*>(&context->getZMStar());
  Context* unfinished = context.release();  // if the next two lines throw, it cannot be destroyed
  ring->~PAlgebra();
  new (ring) helib::PAlgebra(m, p);
  context.reset(unfinished);
  context->buildModChain(bits, c);
  return context;
}

}  // namespace adapter
