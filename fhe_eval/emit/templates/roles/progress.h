// Lines that tell how far a long command has come. Written by fhe-explorer; the same for any design.
#pragma once

#include <chrono>
#include <future>
#include <iostream>
#include <mutex>
#include <string>

namespace progress {

constexpr std::chrono::seconds INTERVAL{10};

inline std::mutex guard;
inline std::string task, count;

// Says what the program does from now on.
inline void begin(const std::string &doing) {
    const std::lock_guard<std::mutex> held(guard);
    task = doing;
    count.clear();
}

inline std::string counted(const std::string &unit, uint64_t number, uint64_t total) {
    return unit + " " + std::to_string(number) + " of " + std::to_string(total);
}

// Says how far that task has come.
inline void reach(const std::string &unit, uint64_t number, uint64_t total) {
    const std::lock_guard<std::mutex> held(guard);
    count = ", " + counted(unit, number, total);
}

// While it lives, a second thread writes the task to the standard error at every interval.
class Reporter {
  public:
    Reporter() : thread_(std::async(std::launch::async, report, ended_.get_future())) {}
    ~Reporter() { ended_.set_value(); }

  private:
    static void report(std::future<void> ended) {
        for (auto waited = INTERVAL; ended.wait_for(INTERVAL) == std::future_status::timeout; waited += INTERVAL) {
            const std::lock_guard<std::mutex> held(guard);
            std::cerr << "after " + std::to_string(waited.count()) + " s: " + task + count + "\n";
        }
    }

    std::promise<void> ended_;
    std::future<void> thread_;
};

}  // namespace progress
