// What the host's handles point to.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <variant>
#include <vector>

#include "../plugin/abi.h"
#include "../plugin/record.h"

using Value = std::variant<int, double, std::string, void*>;

struct PropertySet {
    std::map<std::string, std::vector<Value>> values = {};

    // Strings aside, it reads any kind of value as a number.
    double number(const std::string& name, size_t index = 0, double fallback = 0) const;
    std::string text(const std::string& name, size_t index = 0) const;
};

// Memory of exactly the picture's size, so that a sanitizer sees any step outside it.
struct Frame {
    Record format;  // x, y, width, height, depth, components, premultiplied
    std::vector<char> bytes;
    size_t row_bytes;
    bool top_first;

    explicit Frame(const Record& format);
    // Rows count from the top.
    char* row(size_t index);
};

struct Effect;

struct Clip {
    PropertySet properties;
    Effect* effect = nullptr;
    Record format = {};
    std::vector<std::shared_ptr<Frame>> frames = {};
    Effect* upstream = nullptr;  // renders the frames, in place of `frames`
};

struct Parameter {
    PropertySet properties;
    std::string type;
    std::map<double, double> keys = {};
    std::string text = {};
};

struct Effect {
    const ofx::Plugin* plugin = nullptr;
    PropertySet properties = {};
    std::map<std::string, Clip> clips = {};
    std::map<std::string, Parameter> parameters = {};
    std::string standing_message = {};
    bool disabled = false;
};

// One render, on the thread that runs it.
struct Render {
    Effect* effect;
    double time;
    const Record* order;
    std::shared_ptr<Frame> output = {};
    PropertySet needs = {};
    std::chrono::steady_clock::time_point began = std::chrono::steady_clock::now();
    int fetches = 0;
};

// How the host that is being played behaves: see quirks.py.
extern Record quirks;
extern thread_local Render* rendering;
extern thread_local std::string acting;
extern std::atomic<int> images_out;

// For the next reply: a "message" or "log" of the plug-in's, or a "fault" that would harm the real host.
void report(const std::string& kind, const std::string& text);
const void* fetch_suite(ofx::Handle, const char* name, int version);
ofx::Status act(Effect& effect, const char* action, PropertySet* in = nullptr, PropertySet* out = nullptr);
ofx::Status render(Render& job);
extern std::mutex message_mutex;
