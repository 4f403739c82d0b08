// What the host calls: one OpenFX plug-in for each node of the manifest.
#include <array>
#include <set>
#include <utility>

#include "describe.h"
#include "render.h"
#include "worker.h"

#ifdef _WIN32
#define EXPORT extern "C" __declspec(dllexport)
#else
#define EXPORT extern "C" __attribute__((visibility("default")))
#endif

namespace {

constexpr size_t kMaxNodes = 64;

const Manifest& manifest() {
    static const Manifest read = Manifest::read();
    return read;
}

std::atomic<ofx::Host*> given_host{nullptr};
std::mutex loading;
std::set<size_t> loaded;  // not a count, since MLT loads again for each frame and unloads once

ofx::Status load(size_t index) {
    std::lock_guard lock(loading);
    if (!given_host || !host.connect(*given_host)) return ofx::kStatErrMissingHostFeature;
    loaded.insert(index);
    return ofx::kStatOK;
}

ofx::Status unload(size_t index) {
    std::lock_guard lock(loading);
    loaded.erase(index);
    if (loaded.empty()) Worker::stop();
    return ofx::kStatOK;
}

void keep(ofx::Handle effect, Instance* instance) {
    host.properties->propSetPointer(host.properties_of(effect).handle, ofx::kPropInstanceData, 0, instance);
}

ofx::Status act_on(Instance& instance, const std::string& action, Properties in, Properties out) try {
    if (action == ofx::kImageEffectActionRender) return render(instance, in, manifest().header);
    if (action == ofx::kActionInstanceChanged) {
        instance.changed(in);
    } else if (action == ofx::kActionPurgeCaches) {
        ++instance.generation;
        Worker::tell_if_running(Record{"forget"}.set("instance", instance.id));
    } else if (action == ofx::kImageEffectActionGetClipPreferences) {
        instance.clip_preferences(out);
    } else if (action == ofx::kImageEffectActionGetRegionsOfInterest) {
        instance.regions_of_interest(in.number(ofx::kPropTime), out);
    } else if (action == ofx::kImageEffectActionGetFramesNeeded) {
        instance.frames_needed(in.number(ofx::kPropTime), out);
    } else {
        return ofx::kStatReplyDefault;
    }
    return ofx::kStatOK;
} catch (const std::exception& error) {
    instance.show_error(error.what());
    return ofx::kStatFailed;
}

ofx::Status act(size_t index, const std::string& action, ofx::Handle effect, Properties in, Properties out) {
    const Node& node = manifest().nodes[index];
    if (action == ofx::kActionLoad) return load(index);
    if (action == ofx::kActionUnload) return unload(index);
    if (!effect || !host.effects) return ofx::kStatReplyDefault;
    if (action == ofx::kActionDescribe) {
        describe(node, effect);
    } else if (action == ofx::kImageEffectActionDescribeInContext) {
        describe_in_context(node, effect);
    } else if (action == ofx::kActionCreateInstance) {
        keep(effect, new Instance(node, effect));
    } else {
        auto* instance = static_cast<Instance*>(host.properties_of(effect).pointer(ofx::kPropInstanceData));
        if (!instance) return action == ofx::kImageEffectActionRender ? ofx::kStatErrBadHandle : ofx::kStatReplyDefault;
        if (action != ofx::kActionDestroyInstance) return act_on(*instance, action, in, out);
        keep(effect, nullptr);
        delete instance;
    }
    return ofx::kStatOK;
}

// The host does not say which plug-in it is calling, so each needs a function of its own.
template <size_t kIndex>
ofx::Status main_entry(const char* action, const void* effect, ofx::Handle in, ofx::Handle out) try {
    return act(kIndex, action, const_cast<void*>(effect), {in}, {out});
} catch (...) {
    return ofx::kStatFailed;
}

template <size_t... kIndex>
std::vector<ofx::Plugin> list_plugins(std::index_sequence<kIndex...>) {
    const std::array entries{&main_entry<kIndex>...};
    std::vector<ofx::Plugin> list;
    for (const Node& node : manifest().nodes) {
        if (list.size() == entries.size()) break;
        list.push_back({ofx::kImageEffectPluginApi, ofx::kImageEffectPluginApiVersion, node.text("id").c_str(),
                        unsigned(node.number("version")), 0, [](ofx::Host* given) { given_host = given; },
                        entries[list.size()]});
    }
    return list;
}

std::vector<ofx::Plugin>& plugins() {
    static auto list = list_plugins(std::make_index_sequence<kMaxNodes>());
    return list;
}

}  // namespace

EXPORT int OfxGetNumberOfPlugins() try { return int(plugins().size()); } catch (...) {
    return 0;
}

EXPORT ofx::Plugin* OfxGetPlugin(int index) {
    return index >= 0 && index < OfxGetNumberOfPlugins() ? &plugins()[index] : nullptr;
}
