// The suites that the host offers the plug-in.
#include <algorithm>
#include <cmath>
#include <cstdarg>
#include <cstdio>
#include <cstring>

#include "objects.h"

using namespace ofx;

namespace {

template <class T>
T& as(Handle handle) {
    return *static_cast<T*>(handle);
}

template <class Given, class Stored = Given>
Status set(Handle handle, const char* name, int index, Given value) {
    if (quirks.number("breaks_on_colour") && std::strstr(name, "Colour")) report("fault", "a colour property was set");
    auto& values = as<PropertySet>(handle).values[name];
    if (index < 0 || size_t(index) > values.size())
        return report("fault", name + std::string(" has a gap")), kStatErrBadIndex;
    values.resize(std::max(values.size(), size_t(index) + 1));
    values[index] = Stored(value);
    return kStatOK;
}

template <class Wanted, class Stored = Wanted>
Status get(Handle handle, const char* name, int index, Wanted* out) {
    auto& all = as<PropertySet>(handle).values;
    const auto found = all.find(name);
    if (found == all.end()) return kStatErrUnknown;
    if (index < 0 || size_t(index) >= found->second.size()) return kStatErrBadIndex;
    auto* value = std::get_if<Stored>(&found->second[index]);
    if (!value) return report("fault", name + std::string(" was read as another type")), kStatErrUnknown;
    if constexpr (std::is_same_v<Stored, std::string>) {
        *out = value->data();
    } else {
        *out = *value;
    }
    return kStatOK;
}

struct Image : PropertySet {
    std::shared_ptr<Frame> frame;
};

// A clip's frames are announced as pairs of a first and a last.
bool is_announced(const Clip& clip, Time time) {
    const PropertySet& needs = rendering->needs;
    for (const auto& [name, candidate] : clip.effect->clips) {
        const std::string key = kClipFrameRangePrefix + name;
        if (&candidate != &clip || !needs.values.count(key)) continue;
        for (int index = 0; index + 1 < int(needs.values.at(key).size()); index += 2)
            if (needs.number(key, index) <= time && time <= needs.number(key, index + 1)) return true;
    }
    return false;
}

std::shared_ptr<Frame> frame_at(Clip& clip, Time time) {
    if (!rendering) return report("fault", "an image was fetched outside a render"), nullptr;
    if (&clip == &clip.effect->clips.at(kImageEffectOutputClipName)) return rendering->output;
    if (time != rendering->time) {
        ++rendering->fetches;
        if (!quirks.number("other_frames") || !clip.properties.number(kImageEffectPropTemporalClipAccess) ||
            !(quirks.number("fetches_on_demand") || is_announced(clip, time)) || time != std::round(time)) {
            return report("fault", "frame " + to_text(time) + " was fetched unannounced"), nullptr;
        }
    }
    if (clip.upstream) {
        Render inner{clip.upstream, time, rendering->order};
        return render(inner) == kStatOK ? inner.output : nullptr;
    }
    const double index = std::round(time) - clip.format.number("first");
    const double count = double(clip.frames.size());
    if (index < 0 || index >= count * clip.format.number("loops")) return nullptr;
    return clip.frames[size_t(std::fmod(index, count))];
}

std::shared_ptr<Frame> alpha_of(Frame& frame) {
    if (frame.format.text("components") == kImageComponentRGB) return nullptr;
    auto alpha = std::make_shared<Frame>(Record(frame.format).set("components", kImageComponentAlpha));
    const size_t count = frame.row_bytes / alpha->row_bytes, sample = alpha->row_bytes / frame.format.number("width");
    for (size_t at = 0; at < alpha->bytes.size(); at += sample) {
        std::memcpy(&alpha->bytes[at], &frame.bytes[(at + sample) * count - sample], sample);
    }
    return alpha;
}

Status get_image(Handle clip, Time time, const RectD*, Handle* out) {
    auto frame = frame_at(as<Clip>(clip), time);
    if (frame && quirks.number("masks_are_alpha") && as<Clip>(clip).properties.number(kImageClipPropIsMask)) {
        frame = alpha_of(*frame);
    }
    if (!frame) return *out = nullptr, quirks.number("all_connected") ? kStatOK : kStatFailed;
    const auto number = [&](const char* key) { return int(frame->format.number(key)); };
    auto* image = new Image{{}, frame};
    image->values = {
        {kImagePropData, {static_cast<void*>(frame->row(number("height") - 1))}},
        {kImagePropRowBytes, {int(frame->row_bytes) * (frame->top_first ? -1 : 1)}},
        {kImagePropBounds, {number("x"), number("y"), number("x") + number("width"), number("y") + number("height")}},
        {kImageEffectPropPixelDepth, {frame->format.text("depth")}},
        {kImageEffectPropComponents, {frame->format.text("components")}},
        {kImageEffectPropPreMultiplication,
         {std::string(number("premultiplied") ? kImagePreMultiplied : kImageUnPreMultiplied)}},
    };
    ++images_out;
    *out = static_cast<PropertySet*>(image);
    return kStatOK;
}

Status release_image(Handle image) {
    delete static_cast<Image*>(&as<PropertySet>(image));
    --images_out;
    return kStatOK;
}

Status clip_region(Handle clip, Time, RectD* out) {
    const Record& format = as<Clip>(clip).format;
    const double x = format.number("x"), y = format.number("y");
    *out = {x, y, x + format.number("width"), y + format.number("height")};
    return kStatOK;
}

int aborted(Handle) {
    if (!rendering) return 0;
    const Record& order = *rendering->order;
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - rendering->began;
    return (order.has("abort_after_seconds") && spent.count() >= order.number("abort_after_seconds")) ||
           (order.has("abort_after_fetches") && rendering->fetches >= order.number("abort_after_fetches"));
}

template <class Object>
Status find(std::map<std::string, Object>& objects, const char* name, Handle* out, Handle* properties) {
    const auto found = objects.find(name);
    if (found == objects.end()) return kStatErrUnknown;
    *out = &found->second;
    if (properties) *properties = &found->second.properties;
    return kStatOK;
}

double number_at(const Parameter& parameter, Time time) {
    const auto& keys = parameter.keys;
    const auto after = keys.lower_bound(time);
    double value = after == keys.end() ? keys.rbegin()->second : after->second;
    if (after != keys.end() && after != keys.begin()) {
        const auto before = std::prev(after);
        value += (before->second - value) * (after->first - time) / (after->first - before->first);
    }
    const auto& values = parameter.properties.values;
    if (quirks.number("needs_ranges") && !(values.count(kParamPropMax) && values.count(kParamPropDisplayMax))) {
        if (parameter.type == kParamTypeDouble) return std::clamp(value, -1.0, 1.0);
        if (parameter.type == kParamTypeInteger) return 0;
    }
    return value;
}

Status value_at(Handle handle, Time time, ...) {
    auto& parameter = as<Parameter>(handle);
    va_list results;
    va_start(results, time);
    if (parameter.type == kParamTypeString) {
        *va_arg(results, char**) = parameter.text.data();
    } else if (parameter.type == kParamTypeDouble) {
        *va_arg(results, double*) = number_at(parameter, time);
    } else {
        *va_arg(results, int*) = int(number_at(parameter, time));
    }
    va_end(results);
    return kStatOK;
}

Status set_value(Handle handle, ...) {
    if (acting != kActionInstanceChanged && (acting != kActionCreateInstance || quirks.number("fragile_creation"))) {
        report("fault", "a value was set in " + acting);
    }
    va_list values;
    va_start(values, handle);
    std::string& text = as<Parameter>(handle).text = va_arg(values, const char*);
    va_end(values);
    if (quirks.number("expands_strings") && text.find_first_of("$[]") != text.npos) report("fault", "TCL runs " + text);
    return kStatOK;
}

bool takes_arguments(const char* format) {
    const char* sign = std::strchr(format, '%');
    return sign && (sign[1] != '%' || takes_arguments(sign + 2));
}

template <bool kPersistent>
Status message(Handle effect, const char* type, const char*, const char* format, ...) {
    char text[4096] = "";
    va_list values;
    va_start(values, format);
    if (!quirks.number("loses_message_arguments") || !takes_arguments(format)) {
        std::vsnprintf(text, sizeof text, format, values);
    }
    va_end(values);
    report(std::strcmp(type, kMessageLog) ? "message" : "log", text);
    std::lock_guard lock(message_mutex);
    if (kPersistent) as<Effect>(effect).standing_message = text;
    return kStatOK;
}

Status clear_message(Handle effect) {
    if (quirks.number("broken_messages")) report("fault", "a garbage pointer of the message suite was called");
    std::lock_guard lock(message_mutex);
    as<Effect>(effect).standing_message.clear();
    return kStatOK;
}

// What the plug-in has no use for is null.
const PropertySuiteV1 kProperties = {set<void*>,  set<const char*, std::string>,
                                     set<double>, set<int>,
                                     {},          {},
                                     {},          {},
                                     get<void*>,  get<char*, std::string>,
                                     get<double>, get<int>,
                                     {},          {},
                                     {},          {},
                                     {},          {}};

const ImageEffectSuiteV1 kEffects = {
    [](Handle effect, Handle* out) { return *out = &as<Effect>(effect).properties, kStatOK; },
    [](Handle effect, Handle* out) { return *out = effect, kStatOK; },
    [](Handle effect, const char* name, Handle* out) {
        return *out = &as<Effect>(effect).clips[name].properties, kStatOK;
    },
    [](Handle effect, const char* name, Handle* out, Handle* set) {
        return find(as<Effect>(effect).clips, name, out, set);
    },
    {},
    get_image,
    release_image,
    clip_region,
    aborted};

const ParameterSuiteV1 kParameters = {
    [](Handle effect, const char* type, const char* name, Handle* out) {
        auto [entry, is_new] = as<Effect>(effect).parameters.insert({name, {{}, type}});
        if (!is_new) report("fault", name + std::string(" was defined twice"));
        return *out = &entry->second.properties, kStatOK;
    },
    [](Handle effect, const char* name, Handle* out, Handle* set) {
        return find(as<Effect>(effect).parameters, name, out, set);
    },
    {},
    {},
    {},
    value_at,
    {},
    {},
    set_value};

const MessageSuiteV2 kMessages = {message<false>, message<true>, clear_message};
const MessageSuiteV2 kBrokenMessages = {message<false>, nullptr, clear_message};

}  // namespace

const void* fetch_suite(Handle, const char* name, int version) {
    const std::string suite = name;
    if (suite == kMessageSuite) return version == 2 && quirks.number("broken_messages") ? &kBrokenMessages : &kMessages;
    if (suite == kPropertySuite) return &kProperties;
    if (suite == kImageEffectSuite) return &kEffects;
    return suite == kParameterSuite ? &kParameters : nullptr;
}
