// The host as a program. It takes one record a line on standard input and answers each on standard output.
// Pictures come and go in files of bare pixels, top row first. session.py is the other end.
#include <filesystem>
#include <fstream>
#include <iostream>
#include <thread>

#include "objects.h"

#ifdef _WIN32
#include <windows.h>
#else
#include <dlfcn.h>
#include <sys/stat.h>
#endif

using namespace ofx;

namespace {

Record reply;
std::mutex reply_mutex;
PropertySet host_properties;
Host host{&host_properties, fetch_suite};
std::map<std::string, const Plugin*> plugins;
std::map<std::string, Effect> descriptors, instances;

void load(const Plugin* plugin) {
    Effect none{plugin};
    plugin->setHost(&host);
    if (act(none, kActionLoad) != kStatOK) throw std::runtime_error("the plug-in refuses to load");
}

void open_bundle(const Record& order) {
    quirks = order;
    host_properties.values = {{kPropName, {order.text("name")}},
                              {kImageEffectPropTemporalClipAccess, {int(order.number("other_frames"))}},
                              {kImageEffectPropSupportsMultiResolution, {int(order.number("any_bounds"))}},
                              {kImageEffectPropSupportsMultipleClipDepths, {int(order.number("mixed_depths"))}}};
#ifdef _WIN32
    const HMODULE library = LoadLibraryW(std::filesystem::u8path(order.text("binary")).c_str());
    if (!library) throw std::runtime_error("it does not load: error " + std::to_string(GetLastError()));
    const auto symbol = [&](const char* name) { return reinterpret_cast<void*>(GetProcAddress(library, name)); };
#else
    if (order.number("open_umask")) umask(0);
    void* library = dlopen(order.text("binary").c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!library) throw std::runtime_error(dlerror());
    const auto symbol = [&](const char* name) { return dlsym(library, name); };
#endif
    const auto count = reinterpret_cast<int (*)()>(symbol("OfxGetNumberOfPlugins"));
    const auto nth = reinterpret_cast<Plugin* (*)(int)>(symbol("OfxGetPlugin"));
    if (!count || !nth) throw std::runtime_error("it is not an OpenFX plug-in");
    for (int i = 0; i < count(); ++i) {
        load(plugins[nth(i)->pluginIdentifier] = nth(i));
        report("node", nth(i)->pluginIdentifier);
    }
}

const Effect& described(const Record& order) {
    const std::string key = order.text("node") + order.text("context");
    if (descriptors.count(key) && !quirks.number("reloads")) return descriptors[key];
    if (!plugins.count(order.text("node"))) throw std::runtime_error("the bundle has no " + order.text("node"));
    Effect& effect = descriptors[key] = {plugins[order.text("node")]};
    if (quirks.number("reloads")) load(effect.plugin);
    PropertySet in{{{kImageEffectPropContext, {order.text("context")}}}};
    if (act(effect, kActionDescribe) != kStatOK || act(effect, kImageEffectActionDescribeInContext, &in) != kStatOK) {
        report("fault", "describing failed");
    }
    return effect;
}

void describe(const Record& order) {
    const auto list = [](const std::string& owner, const PropertySet& set) {
        for (const auto& [name, values] : set.values) {
            for (size_t i = 0; i < values.size(); ++i) report(owner + "/" + name, set.text(name, i));
        }
    };
    const Effect& effect = described(order);
    list("", effect.properties);
    for (const auto& [name, clip] : effect.clips) list(name, clip.properties);
    for (const auto& [name, parameter] : effect.parameters) list(name, parameter.properties);
}

// "value.NAME" holds for all time, and "key.TIME.NAME" is a keyframe.
void take_values(Effect& effect, const Record& order) {
    for (const auto& [field, text] : order.fields) {
        const size_t dot = field.rfind('.');
        if (dot == field.npos) continue;
        Parameter& parameter = effect.parameters.at(field.substr(dot + 1));
        parameter.text = text;
        if (field[0] == 'v') parameter.keys.clear();
        parameter.keys[field[0] == 'v' ? 0 : std::stoi(field.substr(4))] = order.number(field);
    }
}

void tell_of_change(Effect& effect, const char* type, const std::string& name) {
    PropertySet in{{{kPropType, {std::string(type)}},
                    {kPropName, {name}},
                    {kPropChangeReason, {std::string(kChangeUserEdited)}},
                    {kPropTime, {0.0}}}};
    act(effect, kActionInstanceChanged, &in);
}

void create(const Record& order) {
    const Effect& descriptor = described(order);
    Effect& effect = instances[order.text("instance")] = descriptor;
    for (auto& [name, clip] : effect.clips) {
        clip.effect = &effect;
        clip.properties.values[kImageClipPropConnected] = {int(quirks.number("all_connected"))};
    }
    for (auto& [name, parameter] : effect.parameters) {
        parameter.text = parameter.properties.text(kParamPropDefault);
        parameter.keys = {{0, parameter.properties.number(kParamPropDefault)}};
    }
    take_values(effect, order);
    for (auto& [name, parameter] : effect.parameters) {
        if (parameter.keys.size() > 1 && !order.has("key.0." + name)) parameter.keys.erase(0);
    }
    effect.disabled = act(effect, kActionCreateInstance) != kStatOK;
}

void edit(Effect& effect, const Record& order) {
    take_values(effect, order);
    for (auto& [name, parameter] : effect.parameters) {
        if (order.has("value." + name)) tell_of_change(effect, kTypeParameter, name);
    }
    for (auto& [name, parameter] : effect.parameters) reply.set("value." + name, parameter.text);
    reply.set("standing_message", effect.standing_message);
}

void connect_clip(Effect& effect, const Record& order) {
    Clip& clip = effect.clips.at(order.text("clip"));
    clip.upstream = order.has("upstream") ? &instances.at(order.text("upstream")) : nullptr;
    clip.format = clip.upstream ? clip.upstream->clips.at(kImageEffectSimpleSourceClipName).format : order;
    clip.frames.clear();
    std::ifstream file(std::filesystem::u8path(order.text("file")), std::ios::binary);
    for (int i = 0; i < order.number("count"); ++i) {
        Frame& frame = *clip.frames.emplace_back(std::make_shared<Frame>(order));
        for (int y = 0, height = int(order.number("height")); y < height; ++y) file.read(frame.row(y), frame.row_bytes);
    }
    clip.properties.values[kImageClipPropConnected] = {1};
    clip.properties.values[kResolveClipPropThumbnail] = {int(order.number("thumbnail"))};
    if (quirks.number("gives_ranges")) {
        clip.properties.values[kImageEffectPropFrameRange] = {clip.format.number("low"), clip.format.number("high")};
    }
    if (!order.number("quietly")) tell_of_change(effect, kTypeClip, order.text("clip"));
}

// Of all clips, beside the frame that is rendered.
double declared_frames(const Render& job) {
    double count = 0;
    for (const auto& [name, ends] : job.needs.values) {
        for (size_t i = 0; name.rfind(kClipFrameRangePrefix, 0) == 0 && i + 1 < ends.size(); i += 2) {
            const double first = job.needs.number(name, i), last = job.needs.number(name, i + 1);
            count += last - first + (job.time < first || job.time > last);
        }
    }
    return count;
}

void render_all(const Record& order) {
    std::vector<Render> jobs;
    for (int i = 0; order.has("time." + std::to_string(i)); ++i) {
        const std::string index = std::to_string(i);
        jobs.push_back({&instances.at(order.text("instance." + index)), order.number("time." + index), &order});
    }
    std::vector<Status> statuses(jobs.size());
    std::vector<std::chrono::duration<double>> times(jobs.size());
    std::atomic<size_t> next{0};
    std::vector<std::thread> threads;
    while (double(threads.size()) < order.number("threads")) {
        threads.emplace_back([&] {
            for (size_t i; (i = next++) < jobs.size();) {
                statuses[i] = render(jobs[i]);
                times[i] = std::chrono::steady_clock::now() - jobs[i].began;
            }
        });
    }
    for (auto& thread : threads) thread.join();
    if (images_out) report("fault", "an image was not released");

    std::ofstream file(std::filesystem::u8path(order.text("file")), std::ios::binary);
    for (size_t i = 0; i < jobs.size(); ++i) {
        Frame& frame = *jobs[i].output;
        for (int y = 0, height = int(frame.format.number("height")); y < height; ++y) {
            file.write(frame.row(y), frame.row_bytes);
        }
        for (auto* key : {"width", "height", "depth", "components"}) report(key, frame.format.text(key));
        report("status", to_text(statuses[i]));
        report("seconds", to_text(times[i].count()));
        report("fetches", to_text(jobs[i].fetches));
        report("declared", to_text(declared_frames(jobs[i])));
    }
}

void obey(const Record& order) {
    if (order.kind == "open") return open_bundle(order);
    if (order.kind == "describe") return describe(order);
    if (order.kind == "create") return create(order);
    if (order.kind == "render") return render_all(order);
    Effect& effect = instances.at(order.text("instance"));
    if (order.kind == "edit") return edit(effect, order);
    if (order.kind == "connect") return connect_clip(effect, order);
    if (act(effect, order.kind == "purge" ? kActionPurgeCaches : kActionDestroyInstance) != kStatOK) {
        report("fault", order.kind + " failed");
    }
    if (order.kind == "destroy") instances.erase(order.text("instance"));
}

}  // namespace

void report(const std::string& kind, const std::string& text) {
    std::lock_guard lock(reply_mutex);
    const int count = int(reply.number(kind));
    reply.set(kind, count + 1).set(kind + "." + std::to_string(count), text);
}

int main() {
    for (std::string line; std::getline(std::cin, line);) {
        reply = {"done"};
        try {
            obey(Record::parse(line));
        } catch (const std::exception& error) {
            report("fault", error.what());
        }
        std::cout << reply.line() << std::flush;
    }
    for (auto& [name, effect] : instances) act(effect, kActionDestroyInstance);
    for (auto& [id, plugin] : plugins) {
        Effect none{plugin};
        act(none, kActionUnload);
    }
}
