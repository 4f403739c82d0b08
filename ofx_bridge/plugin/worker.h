// The one Python process behind every node of a host, and the calls in flight to it.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "manifest.h"
#include "system.h"

struct Aborted {};

// Part of the memory that the worker shares.
struct Region {
    uint64_t offset, size;
    float* floats;
    int64_t user;  // the call that has it, or 0
};

class Worker {
  public:
    // The running one, or else a new one. `replaced` then says why the last ended, if no call has heard of it.
    static std::shared_ptr<Worker> get(std::string* replaced = nullptr);
    static void tell_if_running(const Record& record);
    static void stop();

    Worker(const Manifest& manifest, const Environment& host);
    ~Worker();

  private:
    friend class Call;
    using Clock = std::chrono::steady_clock;

    void send(const Record& record);
    void listen();
    void deliver(const Record& reply);
    void release(int64_t call);

    const std::chrono::duration<double> patience_;
    Child child_;
    std::mutex sending_, mutex_;
    std::condition_variable changed_;
    std::map<int64_t, std::deque<Record>> replies_;
    std::vector<Region> regions_;
    int64_t calls_ = 0;
    Clock::time_point heard_;
    std::string death_;
    bool death_told_ = false;
    std::thread listener_;
};

// One request and its replies. No lock is held between its steps, so the host may render other nodes meanwhile.
class Call {
  public:
    explicit Call(std::shared_ptr<Worker> worker);
    // Aborts an unfinished request. Its regions are then not used again until the worker lets go of them.
    ~Call();

    Region region(uint64_t bytes);
    void send(Record record);
    // The next `fetch`, or `done`. Throws Aborted, or std::runtime_error with what went wrong.
    Record wait(const std::function<bool()>& aborted);

  private:
    const std::shared_ptr<Worker> worker_;
    int64_t id_;
    bool unfinished_ = false;
};
