#ifdef _WIN32
#define NOMINMAX 1
#include <windows.h>

#include <algorithm>
#include <filesystem>
#include <system_error>

#include "system.h"

namespace {

constexpr DWORD kPipeBytes = 1 << 20;

[[noreturn]] void fail(const std::string& what) {
    throw std::system_error(int(GetLastError()), std::system_category(), what);
}

std::wstring wide(const std::string& text) {
    std::wstring out(MultiByteToWideChar(CP_UTF8, 0, text.data(), int(text.size()), nullptr, 0), 0);
    MultiByteToWideChar(CP_UTF8, 0, text.data(), int(text.size()), out.data(), int(out.size()));
    return out;
}

std::string narrow(const std::wstring& text) {
    std::string out(WideCharToMultiByte(CP_UTF8, 0, text.data(), int(text.size()), nullptr, 0, nullptr, nullptr), 0);
    WideCharToMultiByte(CP_UTF8, 0, text.data(), int(text.size()), out.data(), int(out.size()), nullptr, nullptr);
    return out;
}

struct Owned {
    HANDLE handle = nullptr;
    ~Owned() {
        if (handle && handle != INVALID_HANDLE_VALUE) CloseHandle(handle);
    }
};

// A temporary file stays in memory while there is room, and goes with its last handle.
HANDLE nameless_file() {
    wchar_t name[MAX_PATH];
    if (!GetTempFileNameW(std::filesystem::temp_directory_path().c_str(), L"nit", 0, name)) fail("no temporary file");
    const HANDLE file = CreateFileW(name, GENERIC_READ | GENERIC_WRITE, 0, nullptr, CREATE_ALWAYS,
                                    FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE, nullptr);
    if (file == INVALID_HANDLE_VALUE) fail("cannot open a temporary file");
    return file;
}

HMODULE own_module(DWORD flags) {
    HMODULE module = nullptr;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | flags, reinterpret_cast<LPCWSTR>(&kPipeBytes), &module);
    return module;
}

}  // namespace

std::string plugin_path() {
    std::wstring path(32768, 0);
    path.resize(GetModuleFileNameW(own_module(GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT), path.data(), 32768));
    return narrow(path);
}

Environment host_environment() {
    Environment variables;
    wchar_t* block = GetEnvironmentStringsW();
    for (const wchar_t* entry = block; entry && *entry; entry += wcslen(entry) + 1) {
        if (const wchar_t* equals = wcschr(entry + 1, L'=')) {
            std::wstring name(entry, equals);
            CharUpperW(name.data());
            variables[narrow(name)] = narrow(equals + 1);
        }
    }
    FreeEnvironmentStringsW(block);
    return variables;
}

struct Child::State {
    Owned requests, replies, memory, output, process, job;
    std::vector<void*> mapped;
};

Child::Child(std::vector<std::string> command, const std::string& last_argument, const Environment& environment)
    : state_(std::make_unique<State>()) {
    own_module(GET_MODULE_HANDLE_EX_FLAG_PIN);  // a thread of ours is about to run here
    Owned requests_far, replies_far;
    if (!CreatePipe(&requests_far.handle, &state_->requests.handle, nullptr, kPipeBytes) ||
        !CreatePipe(&state_->replies.handle, &replies_far.handle, nullptr, kPipeBytes)) {
        fail("cannot open a pipe");
    }
    DWORD mode = PIPE_NOWAIT;
    SetNamedPipeHandleState(state_->requests.handle, &mode, nullptr, nullptr);
    state_->memory.handle = nameless_file();
    state_->output.handle = nameless_file();

    HANDLE inherited[] = {requests_far.handle, replies_far.handle, state_->memory.handle, state_->output.handle};
    for (HANDLE handle : inherited) SetHandleInformation(handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
    for (int i = 0; i < 3; ++i) command.push_back(std::to_string(reinterpret_cast<uintptr_t>(inherited[i])));
    command.push_back(last_argument);
    std::wstring line, block;
    for (const auto& word : command) line += L"\"" + wide(word) + L"\" ";  // a path holds no quote
    for (const auto& [name, value] : environment) block += wide(name + "=" + value) + L'\0';

    SIZE_T size = 0;
    InitializeProcThreadAttributeList(nullptr, 1, 0, &size);
    std::vector<char> attributes(size);
    STARTUPINFOEXW startup{};
    startup.StartupInfo.cb = sizeof startup;
    startup.StartupInfo.dwFlags = STARTF_USESTDHANDLES;
    startup.StartupInfo.hStdOutput = startup.StartupInfo.hStdError = state_->output.handle;
    startup.lpAttributeList = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(attributes.data());
    InitializeProcThreadAttributeList(startup.lpAttributeList, 1, 0, &size);
    UpdateProcThreadAttribute(startup.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST, inherited,
                              sizeof inherited, nullptr, nullptr);
    PROCESS_INFORMATION started{};
    const DWORD flags = CREATE_NO_WINDOW | CREATE_SUSPENDED | CREATE_UNICODE_ENVIRONMENT | EXTENDED_STARTUPINFO_PRESENT;
    const BOOL ok = CreateProcessW(wide(command[0]).c_str(), line.data(), nullptr, nullptr, TRUE, flags, block.data(),
                                   nullptr, &startup.StartupInfo, &started);
    const DWORD error = GetLastError();
    DeleteProcThreadAttributeList(startup.lpAttributeList);
    for (HANDLE handle : inherited) SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0);
    SetLastError(error);
    if (!ok) fail("cannot start " + command[0]);

    // The job ends the child with the host, and with it the real Python behind a virtual environment's launcher.
    const Owned thread{started.hThread};
    state_->process.handle = started.hProcess;
    state_->job.handle = CreateJobObjectW(nullptr, nullptr);
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
    SetInformationJobObject(state_->job.handle, JobObjectExtendedLimitInformation, &limits, sizeof limits);
    AssignProcessToJobObject(state_->job.handle, started.hProcess);
    ResumeThread(thread.handle);
}

Child::~Child() {
    finish();
    for (void* address : state_->mapped) UnmapViewOfFile(address);
}

bool Child::write(const std::string& bytes) {
    DWORD written = 0;
    return WriteFile(state_->requests.handle, bytes.data(), DWORD(bytes.size()), &written, nullptr) &&
           written == bytes.size();
}

std::string Child::read() {
    char bytes[4096];
    DWORD count = 0;
    return ReadFile(state_->replies.handle, bytes, sizeof bytes, &count, nullptr) ? std::string(bytes, count) : "";
}

void Child::kill() {
    TerminateJobObject(state_->job.handle, 1);
    TerminateProcess(state_->process.handle, 1);
}

std::string Child::finish() {
    kill();
    DWORD code = 0;
    WaitForSingleObject(state_->process.handle, INFINITE);
    GetExitCodeProcess(state_->process.handle, &code);
    return "exit code " + std::to_string(code);
}

std::string Child::output() {
    char bytes[2048];
    DWORD count = 0;
    OVERLAPPED from{};
    from.Offset = std::max<DWORD>(GetFileSize(state_->output.handle, nullptr), sizeof bytes) - sizeof bytes;
    return ReadFile(state_->output.handle, bytes, sizeof bytes, &count, &from) ? std::string(bytes, count) : "";
}

void* Child::map(uint64_t offset, uint64_t size) {
    const uint64_t end = offset + size;
    const Owned mapping{
        CreateFileMappingW(state_->memory.handle, nullptr, PAGE_READWRITE, DWORD(end >> 32), DWORD(end), nullptr)};
    if (!mapping.handle) fail("cannot grow the shared memory");
    void* address = MapViewOfFile(mapping.handle, FILE_MAP_WRITE, DWORD(offset >> 32), DWORD(offset), size);
    if (!address) fail("cannot map the shared memory");
    state_->mapped.push_back(address);
    return address;
}
#endif
