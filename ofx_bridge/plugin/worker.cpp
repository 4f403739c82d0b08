#include "worker.h"

#include <algorithm>
#include <sstream>
#include <stdexcept>

namespace {

constexpr double kDefaultPatienceSeconds = 120;  // the worker speaks several times a second, however long it renders
constexpr auto kAbortPoll = std::chrono::milliseconds(10);
constexpr uint64_t kMinRegionBytes = 1 << 16;  // Windows maps at multiples of this

// Never destroyed: a host may exit in the middle of a render, and the worker then ends by itself.
struct Current {
    std::mutex mutex;
    std::shared_ptr<Worker> worker;
}& current = *new Current;

std::string setting(const Environment& host, const char* name) { return host.count(name) ? host.at(name) : ""; }

// A host's Python and libraries are not ours.
Environment scrubbed(const Environment& host, const Manifest& manifest) {
    std::string kept = "," + setting(host, "NITLIFT_KEEP_ENV") + ",";
    std::replace(kept.begin(), kept.end(), ' ', ',');
    Environment variables = manifest.environment;
    for (const auto& [name, value] : host) {
        bool foreign = false;
        for (auto* prefix : {"PYTHON", "__PYVENV", "LD_LIBRARY_PATH", "LD_PRELOAD", "DYLD_"}) {
            foreign |= name.rfind(prefix, 0) == 0;
        }
        if (!foreign || kept.find("," + name + ",") != kept.npos) variables[name] = value;
    }
    return variables;
}

std::string python(const Environment& host, const Manifest& manifest) {
    const std::string given = setting(host, "NITLIFT_PYTHON");
    return given.empty() ? manifest.python : given;
}

double patience_seconds(const Environment& host) {
    const double given = Record{"", host}.number("NITLIFT_WORKER_TIMEOUT");
    return given > 0 ? given : kDefaultPatienceSeconds;
}

// The last line that names an error, or else the last.
std::string last_words(const std::string& output) {
    std::istringstream lines(output);
    std::string last, error;
    for (std::string line; std::getline(lines, line);) {
        line.erase(line.find_last_not_of(" \r") + 1);
        if (!line.empty()) last = line;
        if (line.find("Error") != line.npos) error = line;
    }
    return last.empty() ? "" : ": " + (error.empty() ? last : error);
}

bool is_last(const Record& reply) { return reply.kind == "done" || reply.kind == "failed"; }

}  // namespace

std::shared_ptr<Worker> Worker::get(std::string* replaced) {
    std::lock_guard lock(current.mutex);
    if (current.worker) {
        std::lock_guard state(current.worker->mutex_);
        if (current.worker->death_.empty()) return current.worker;
        if (replaced && !current.worker->death_told_) *replaced = current.worker->death_;
    }
    current.worker.reset();
    try {
        // The manifest is read again, so that installing into a running host mends it.
        return current.worker = std::make_shared<Worker>(Manifest::read(), host_environment());
    } catch (const std::runtime_error& error) {
        throw std::runtime_error(error.what() + std::string("; run `nitlift install` from a Python that has nitlift"));
    }
}

void Worker::tell_if_running(const Record& record) {
    std::unique_lock lock(current.mutex);
    const auto worker = current.worker;
    lock.unlock();
    if (worker) worker->send(record);
}

void Worker::stop() {
    std::lock_guard lock(current.mutex);
    current.worker.reset();
}

Worker::Worker(const Manifest& manifest, const Environment& host)
    : patience_(patience_seconds(host)),
      child_({python(host, manifest), "-P", "-m", "nitlift.ofx_bridge.worker", std::to_string(kRecordVersion)},
             manifest.resources, scrubbed(host, manifest)),
      listener_(&Worker::listen, this) {}

Worker::~Worker() {
    child_.kill();
    listener_.join();
}

void Worker::send(const Record& record) {
    std::lock_guard lock(sending_);
    if (!child_.write(record.line())) child_.kill();  // the listener then fails every call
}

void Worker::listen() {
    std::string pending;
    for (std::string bytes; !(bytes = child_.read()).empty();) {
        pending += bytes;
        for (size_t end; (end = pending.find('\n')) != pending.npos; pending.erase(0, end + 1)) {
            deliver(Record::parse(pending.substr(0, end)));
        }
    }
    std::lock_guard lock(mutex_);  // from now, so that no render is handed to a worker that is known to be dead
    const std::string ending = child_.finish();
    if (death_.empty()) {
        death_ = "the worker ended (" + ending + ")" + last_words(child_.output()) +
                 "; the next render starts another, and `nitlift doctor` looks for the cause";
    }
    changed_.notify_all();
}

void Worker::deliver(const Record& reply) {
    std::lock_guard lock(mutex_);
    heard_ = Clock::now();
    const auto call = int64_t(reply.number("id"));
    if (replies_.count(call)) {
        replies_[call].push_back(reply);
        changed_.notify_all();
    } else if (is_last(reply)) {
        release(call);
    }
}

void Worker::release(int64_t call) {
    for (Region& region : regions_) {
        if (region.user == call) region.user = 0;
    }
}

Call::Call(std::shared_ptr<Worker> worker) : worker_(std::move(worker)) {
    std::lock_guard lock(worker_->mutex_);
    worker_->replies_[id_ = ++worker_->calls_];
}

Call::~Call() {
    std::unique_lock lock(worker_->mutex_);
    const auto& waiting = worker_->replies_[id_];
    const bool in_use = unfinished_ && std::none_of(waiting.begin(), waiting.end(), is_last);
    worker_->replies_.erase(id_);
    if (!in_use) worker_->release(id_);
    lock.unlock();
    if (in_use) send({"abort"});
}

Region Call::region(uint64_t bytes) {
    uint64_t size = kMinRegionBytes;
    while (size < bytes) size *= 2;  // few sizes, so that regions are used again; pages never touched cost nothing
    std::lock_guard lock(worker_->mutex_);
    auto& regions = worker_->regions_;
    for (Region& region : regions) {
        if (region.user == 0 && region.size == size) {
            region.user = id_;
            return region;
        }
    }
    const uint64_t offset = regions.empty() ? 0 : regions.back().offset + regions.back().size;
    regions.push_back({offset, size, static_cast<float*>(worker_->child_.map(offset, size)), id_});
    return regions.back();
}

void Call::send(Record record) {
    unfinished_ = true;
    worker_->send(record.set("id", double(id_)));
}

Record Call::wait(const std::function<bool()>& aborted) {
    Worker& worker = *worker_;
    const auto began = Worker::Clock::now();
    while (!aborted()) {
        std::unique_lock lock(worker.mutex_);
        auto& replies = worker.replies_[id_];
        worker.changed_.wait_for(lock, kAbortPoll, [&] { return !replies.empty() || !worker.death_.empty(); });
        if (!replies.empty()) {
            const Record reply = replies.front();
            replies.pop_front();
            unfinished_ = !is_last(reply);
            if (reply.kind == "failed") throw std::runtime_error(reply.text("text"));
            return reply;
        }
        if (worker.death_.empty() && Worker::Clock::now() - std::max(began, worker.heard_) > worker.patience_) {
            worker.death_ = "the worker stopped answering, and was ended; the next render starts another";
            worker.child_.kill();
        }
        if (!worker.death_.empty()) {
            worker.death_told_ = true;
            throw std::runtime_error(worker.death_);
        }
    }
    throw Aborted{};
}
