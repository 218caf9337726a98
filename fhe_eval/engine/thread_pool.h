// A persistent pool of threads. The calling thread works too.
#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace bgv {

class ThreadPool {
 public:
  explicit ThreadPool(std::size_t threads);
  ~ThreadPool();

  // task(i) for each i < count. Inside another task this is a plain loop.
  template <class Task>
  void run(std::size_t count, const Task& task) {
    dispatch(count, &task, [](const void* erased, std::size_t i) { (*static_cast<const Task*>(erased))(i); });
  }

  // The same for equal tasks that call `run` themselves. Those that would leave threads idle share their inner loops.
  template <class Task>
  void spread(std::size_t count, const Task& task) {
    const std::size_t threads = workers_.size() + 1, rest = count % threads;
    const std::size_t whole = 2 * rest > threads ? count : count - rest;
    run(whole, task);
    for (std::size_t i = whole; i < count; ++i) task(i);
  }

 private:
  using Call = void (*)(const void*, std::size_t);
  struct Job {
    std::size_t count;
    const void* task;
    Call call;
    std::atomic<std::size_t> next{0};
    std::exception_ptr failure{};
  };

  void dispatch(std::size_t count, const void* task, Call call);
  void work(Job& job);
  void serve();
  void stop();

  std::mutex mutex_;
  std::condition_variable wake_;
  Job* job_ = nullptr;
  bool stopping_ = false;
  std::atomic<std::size_t> generation_{0}, busy_{0};
  std::vector<std::thread> workers_;
};

}  // namespace bgv
