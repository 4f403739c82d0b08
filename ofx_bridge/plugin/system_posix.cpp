#ifndef _WIN32
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <mutex>
#include <system_error>

#include "system.h"

#ifdef __APPLE__
#include <crt_externs.h>
#define environ (*_NSGetEnviron())
#endif

namespace {

constexpr int kChildDescriptors = 6;  // the standard three, then requests, replies and memory
constexpr int kWriteTimeoutMs = 5000;

[[noreturn]] void fail(const std::string& what, int code = errno) {
    throw std::system_error(code, std::generic_category(), what);
}

struct Descriptor {
    int number = -1;
    ~Descriptor() { close(); }
    void close() {
        if (number >= 0) ::close(number);
        number = -1;
    }
    // Moves it above those that the child will have, so that setting one of them cannot close another.
    void adopt(int opened) {
        if (opened < 0) fail("cannot open the worker's pipes and memory");
        number = fcntl(opened, F_DUPFD_CLOEXEC, kChildDescriptors);
        ::close(opened);
        if (number < 0) fail("cannot open the worker's pipes and memory");
    }
};

void open_pipe(Descriptor& reading, Descriptor& writing) {
    int ends[2] = {-1, -1};
#ifdef __linux__
    if (pipe2(ends, O_CLOEXEC)) fail("cannot open a pipe");
#else
    if (pipe(ends)) fail("cannot open a pipe");
#endif
    reading.adopt(ends[0]);
    writing.adopt(ends[1]);
}

int nameless_file() {
#ifdef __linux__
    return memfd_create("nitlift", MFD_CLOEXEC);
#else
    std::string name = std::filesystem::temp_directory_path() / "nitlift-XXXXXX";
    const int opened = mkstemp(name.data());
    if (opened >= 0) unlink(name.c_str());
    return opened;
#endif
}

std::vector<char*> pointers(std::vector<std::string>& words) {
    std::vector<char*> list;
    for (auto& word : words) list.push_back(word.data());
    list.push_back(nullptr);
    return list;
}

}  // namespace

std::string plugin_path() {
    Dl_info info{};
    return dladdr(reinterpret_cast<void*>(&plugin_path), &info) && info.dli_fname ? info.dli_fname : ".";
}

Environment host_environment() {
    Environment variables;
    for (char** entry = environ; entry && *entry; ++entry) {
        if (const char* equals = std::strchr(*entry, '=')) variables[std::string(*entry, equals - *entry)] = equals + 1;
    }
    return variables;
}

struct Child::State {
    // We keep the reading end of `requests` too, so that writing to a dead child cannot raise SIGPIPE in the host.
    Descriptor requests, requests_far, replies, memory, output;
    std::mutex process;
    pid_t pid = 0;
    std::vector<std::pair<void*, uint64_t>> mapped;
};

Child::Child(std::vector<std::string> command, const std::string& last_argument, const Environment& environment)
    : state_(std::make_unique<State>()) {
    dlopen(plugin_path().c_str(), RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);  // a thread of ours is about to run here
    Descriptor replies_far;
    open_pipe(state_->requests_far, state_->requests);
    open_pipe(state_->replies, replies_far);
    state_->memory.adopt(nameless_file());
    state_->output.adopt(nameless_file());
    fcntl(state_->requests.number, F_SETFL, O_NONBLOCK);

    command.insert(command.end(), {"3", "4", "5", last_argument});
    std::vector<std::string> variables;
    for (const auto& [name, value] : environment) variables.push_back(name + "=" + value);
    const auto arguments = pointers(command), settings = pointers(variables);

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, 0, "/dev/null", O_RDONLY, 0);
    int next = 1;
    for (auto* given : {&state_->output, &state_->output, &state_->requests_far, &replies_far, &state_->memory}) {
        posix_spawn_file_actions_adddup2(&files, given->number, next++);
    }
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
    const int error = posix_spawn(&state_->pid, arguments[0], &files, &attributes, arguments.data(), settings.data());
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    if (error) fail("cannot start " + command[0], error);
}

Child::~Child() {
    finish();
    for (const auto& [address, size] : state_->mapped) munmap(address, size);
}

bool Child::write(const std::string& bytes) {
    for (size_t done = 0; done < bytes.size();) {
        const ssize_t written = ::write(state_->requests.number, bytes.data() + done, bytes.size() - done);
        pollfd room{state_->requests.number, POLLOUT, 0};
        if (written >= 0) {
            done += written;
        } else if (errno != EINTR && (errno != EAGAIN || poll(&room, 1, kWriteTimeoutMs) == 0)) {
            return false;
        }
    }
    return true;
}

std::string Child::read() {
    char bytes[4096];
    ssize_t count;
    do count = ::read(state_->replies.number, bytes, sizeof bytes);
    while (count < 0 && errno == EINTR);
    return std::string(bytes, std::max<ssize_t>(count, 0));
}

void Child::kill() {
    std::lock_guard lock(state_->process);
    siginfo_t info{};
    // A host that reaps all its children may have freed the number for another process.
    if (state_->pid && waitid(P_PID, state_->pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0) {
        ::kill(-state_->pid, SIGKILL);
    }
}

std::string Child::finish() {
    kill();
    std::lock_guard lock(state_->process);
    int status = 0;
    pid_t reaped = -1;
    while (state_->pid && (reaped = waitpid(state_->pid, &status, 0)) < 0 && errno == EINTR) continue;
    state_->pid = 0;
    if (reaped < 0) return "no exit code";
    return WIFSIGNALED(status) ? "signal " + std::to_string(WTERMSIG(status))
                               : "exit code " + std::to_string(WEXITSTATUS(status));
}

std::string Child::output() {
    char bytes[2048];
    const off_t start = std::max<off_t>(0, lseek(state_->output.number, 0, SEEK_END) - off_t(sizeof bytes));
    return std::string(bytes, std::max<ssize_t>(0, pread(state_->output.number, bytes, sizeof bytes, start)));
}

void* Child::map(uint64_t offset, uint64_t size) {
    if (ftruncate(state_->memory.number, offset + size)) fail("cannot grow the shared memory");
    void* address = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, state_->memory.number, offset);
    if (address == MAP_FAILED) fail("cannot map the shared memory");
    state_->mapped.emplace_back(address, size);
    return address;
}
#endif
