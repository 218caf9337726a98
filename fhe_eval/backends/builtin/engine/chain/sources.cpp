#include "chain/sources.h"

#include <algorithm>

namespace bgv {
namespace {

constexpr size_t kMostSources = 4096;
constexpr double kLeastNewShare = 1.0 / 8;    // new noise adds to a bound in full, which covers so little of it
constexpr double kLeastTermShare = 1.0 / 256;  // of a bound; less is not followed

}  // namespace

Word mix(Word a, Word b) {
  Word x = a * 0x9e3779b97f4a7c15 + b + 1;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

Sources::Sources(Word name) : Sources(Entries{{name, 1, 1}}) {}

Sources Sources::moved(const Ring& ring, size_t element) const {
  Entries entries = *entries_;
  for (Entry& entry : entries) entry.element = static_cast<std::uint32_t>(ring.automorphism(entry.element * element));
  std::sort(entries.begin(), entries.end());
  return Sources(std::move(entries));
}

Sources Sources::within(double share, Word name) const {
  if (!known() || !(share >= kLeastTermShare)) return {};
  Entries entries = *entries_;
  for (Entry& entry : entries) entry.weight *= static_cast<float>(share);
  const Entry added{name, 1, static_cast<float>(1 - share)};
  if (added.weight >= kLeastNewShare) entries.insert(std::lower_bound(entries.begin(), entries.end(), added), added);
  return Sources(std::move(entries));
}

double SignedSum::covariance(const Sources::Entries& term) const {
  double total = 0;
  auto own = sum_.begin();
  for (const Sources::Entry& entry : term) {
    while (own != sum_.end() && *own < entry) ++own;
    if (own != sum_.end() && !(entry < *own)) total += double{own->weight} * entry.weight;
  }
  return total;
}

void SignedSum::merge(const Sources::Entries& term, float weight) {
  Sources::Entries merged;
  merged.reserve(sum_.size() + term.size());
  auto own = sum_.begin();
  for (Sources::Entry entry : term) {
    while (own != sum_.end() && *own < entry) merged.push_back(*own++);
    entry.weight *= weight;
    if (own != sum_.end() && !(entry < *own)) entry.weight += own++->weight;
    if (entry.weight != 0) merged.push_back(entry);
  }
  merged.insert(merged.end(), own, sum_.end());
  sum_ = std::move(merged);
}

int SignedSum::add(const Sources& term, double share) {
  coins_ = mix(coins_, 0);
  const double known = crowded_ ? 0 : covariance(*term.entries_);
  const int sign = started_ && (known != 0 ? known > 0 : coins_ >> 63) ? -1 : 1;
  started_ = true;
  if (!crowded_ && share >= kLeastTermShare) merge(*term.entries_, static_cast<float>(sign * share));
  crowded_ = crowded_ || sum_.size() > kMostSources;
  return sign;
}

}  // namespace bgv
