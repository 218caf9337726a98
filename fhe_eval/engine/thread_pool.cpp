#include "thread_pool.h"

#include <chrono>

namespace bgv {
namespace {

constexpr std::chrono::microseconds kPatience{3000};  // operations follow each other faster than a sleeper wakes
thread_local bool inside_task = false;

}  // namespace

ThreadPool::ThreadPool(std::size_t threads) {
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
  if (workers_.empty() || inside_task || count < 2) {
    for (std::size_t i = 0; i < count; ++i) call(task, i);
    return;
  }
  Job job{count, task, call};
  {
    const std::lock_guard lock(mutex_);
    job_ = &job;
    ++generation_;
  }
  wake_.notify_all();
  work(job);
  {
    const std::lock_guard lock(mutex_);
    job_ = nullptr;
  }
  while (busy_) std::this_thread::yield();
  if (job.failure) std::rethrow_exception(job.failure);
}

void ThreadPool::work(Job& job) {
  inside_task = true;
  try {
    for (std::size_t i = job.next++; i < job.count; i = job.next++) job.call(job.task, i);
  } catch (...) {
    const std::lock_guard lock(mutex_);
    job.failure = std::current_exception();
    job.next = job.count;
  }
  inside_task = false;
}

void ThreadPool::serve() {
  for (std::size_t seen = 0;;) {
    const auto bedtime = std::chrono::steady_clock::now() + kPatience;
    while (generation_ == seen && std::chrono::steady_clock::now() < bedtime) std::this_thread::yield();
    std::unique_lock lock(mutex_);
    wake_.wait(lock, [&] { return generation_ != seen; });
    if (stopping_) return;
    seen = generation_;
    if (Job* const job = job_) {
      ++busy_;
      lock.unlock();
      work(*job);
      --busy_;
    }
  }
}

}  // namespace bgv
