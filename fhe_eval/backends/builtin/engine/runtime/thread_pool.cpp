#include "runtime/thread_pool.h"

#include <algorithm>
#include <chrono>

namespace bgv {
namespace {

constexpr std::chrono::microseconds kPatience{3000};  // operations follow each other faster than a sleeper wakes

}  // namespace

ThreadPool::ThreadPool(std::size_t threads) : idle_(threads - 1) {
  try {
    for (std::size_t i = 1; i < threads; ++i) workers_.emplace_back([this] { serve(); });
  } catch (...) {
    stop();
    throw;
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    ++generation_;
  }
  wake_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::dispatch(std::size_t count, const void* task, Call call) {
  for (std::size_t i = 0; i < count; ++i) {
    if (i + 1 < count && idle_ > 0) {
      Job job{count, task, call, {i}};
      return share(job);
    }
    call(task, i);
  }
}

void ThreadPool::share(Job& job) {
  {
    const std::lock_guard lock(mutex_);
    jobs_.push_back(&job);
    job.number = ++generation_;
  }
  wake_.notify_all();
  work(job);
  {
    const std::lock_guard lock(mutex_);
    jobs_.erase(std::find(jobs_.begin(), jobs_.end(), &job));
  }
  ++idle_;
  for (std::size_t seen = job.number; job.helpers > 0; std::this_thread::yield()) help(job.number, seen);
  --idle_;
  if (job.failure) std::rethrow_exception(job.failure);
}

void ThreadPool::work(Job& job) {
  try {
    for (std::size_t i = job.next++; i < job.count; i = job.next++) job.call(job.task, i);
  } catch (...) {
    const std::lock_guard lock(mutex_);
    job.failure = std::current_exception();
    job.next = job.count;
  }
}

// Works on one job that is newer than `after`, so that no two threads wait for each other. `seen` is the generation at
// which there was none.
void ThreadPool::help(std::size_t after, std::size_t& seen) {
  if (generation_ == seen) return;
  std::unique_lock lock(mutex_);
  const auto open = std::find_if(jobs_.begin(), jobs_.end(),
                                 [after](const Job* job) { return job->number > after && job->next < job->count; });
  if (open == jobs_.end()) {
    seen = generation_;
    return;
  }
  Job& job = **open;
  ++job.helpers, --idle_;
  lock.unlock();
  work(job);
  ++idle_, --job.helpers;
}

void ThreadPool::serve() {
  for (std::size_t seen = 0; !stopping_; help(0, seen)) {
    const auto bedtime = std::chrono::steady_clock::now() + kPatience;
    while (generation_ == seen && std::chrono::steady_clock::now() < bedtime) std::this_thread::yield();
    std::unique_lock lock(mutex_);
    wake_.wait(lock, [&] { return generation_ != seen; });
  }
}

}  // namespace bgv
