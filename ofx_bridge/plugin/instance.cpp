#include "instance.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <set>
#include <stdexcept>

#include "worker.h"

namespace {

constexpr double kMaxTime = 1e15;  // whole numbers are exact up to here

std::atomic<int64_t> instances{0};

}  // namespace

Instance::Instance(const Node& node, ofx::Handle effect) : node(node), effect(effect), id(std::to_string(++instances)) {
    for (const Record& declared : node.parameters) {
        if (declared.has("initial") && !host.fragile_creation && value(declared, 0).empty()) {
            set(declared, declared.text("initial"));
        }
    }
}

Instance::~Instance() { Worker::tell_if_running(Record{"forget"}.set("instance", id).set("destroyed", 1)); }

Clip Instance::clip(const std::string& name) const {
    Clip found;
    host.effects->clipGetHandle(effect, name.c_str(), &found.handle, &found.properties.handle);
    return found;
}

std::optional<Frames> Instance::frames(ofx::Time time) const {
    const Properties source = clip(ofx::kImageEffectSimpleSourceClipName).properties;
    const double first = std::round(source.number(ofx::kImageEffectPropFrameRange, 0, NAN));
    const double last = std::round(source.number(ofx::kImageEffectPropFrameRange, 1, NAN));
    if (!(first <= std::round(time) && std::round(time) <= last)) return {};
    return Frames{std::max(first, -kMaxTime), std::min(last, kMaxTime)};
}

ofx::Handle Instance::parameter(const Record& declared) const {
    ofx::Handle set = nullptr, found = nullptr;
    host.effects->getParamSet(effect, &set);
    host.parameters->paramGetHandle(set, declared.text("name").c_str(), &found, nullptr);
    // A host's cache of our description can be older than the manifest.
    if (!found) throw std::runtime_error("the host has no " + declared.text("label") + "; clear its plug-in cache");
    return found;
}

std::string Instance::value(const Record& declared, ofx::Time time) {
    const std::string& type = declared.text("type");
    const auto read = [&](auto result) {
        if (host.parameters->paramGetValueAtTime(parameter(declared), time, &result) != ofx::kStatOK) {
            throw std::runtime_error("the host gave no value for " + declared.text("label"));
        }
        return result;
    };
    if (type == "number") return to_text(read(0.0));
    if (type == "integer" || type == "toggle") return std::to_string(read(0));
    if (type == "choice") return declared.text("key." + std::to_string(read(0)));
    std::lock_guard lock(reading_);  // the host's string lasts until the next call
    const char* text = read(static_cast<char*>(nullptr));
    return text ? text : "";
}

void Instance::set(const Record& declared, const std::string& text) const {
    host.parameters->paramSetValue(parameter(declared), text.c_str());
}

Record Instance::request(const std::string& kind, ofx::Time time) {
    Record record{kind};
    for (const Record& declared : node.parameters) {
        if (declared.has("default")) record.set("value." + declared.text("name"), value(declared, time));
    }
    return record.set("node", node.text("id")).set("instance", id);
}

bool Instance::may_read_other_frames() const {
    return host.other_frames && node.has("reach_frames") &&
           !clip(ofx::kImageEffectSimpleSourceClipName).properties.integer(ofx::kResolveClipPropThumbnail);
}

double Instance::reach_frames(const Record& request) const {
    const auto value_of = [&](const char* field) { return request.text("value." + node.text(field)); };
    const std::string choices = " " + node.text("chosen") + " ";
    const bool chosen = choices.find(" " + value_of("choice") + " ") != choices.npos || !value_of("or_file").empty();
    if (!may_read_other_frames() || value_of("switch") == "0" || !value_of("unless").empty() || !chosen) return 0;

    const auto holds = [&](const auto& field) {
        return field.first == "frames" || request.text(field.first) == field.second;
    };
    double reach = node.number("reach_frames");
    for (const Record& nearer : node.reaches) {
        if (std::all_of(nearer.fields.begin(), nearer.fields.end(), holds))
            reach = std::min(reach, nearer.number("frames"));
    }
    return reach;
}

// Natron loses the arguments of a message, so the text is given as the format.
static std::string as_format(const std::string& text) {
    std::string format;
    for (char letter : text) format.append(letter == '%' ? 2 : 1, letter);
    return format;
}

void Instance::show_error(const std::string& text) {
    {
        std::lock_guard lock(showing_);
        if (text == error_) return;
        error_ = text;
    }
    const std::string line = node.text("label") + ": " + text, format = as_format(line);
    ofx::Status shown = ofx::kStatFailed;
    if (host.persistent_messages && host.persistent_messages->setPersistentMessage) {
        shown = host.persistent_messages->setPersistentMessage(effect, ofx::kMessageError, "", format.c_str());
    }
    if (shown != ofx::kStatOK && host.messages) {
        shown = host.messages->message(effect, ofx::kMessageError, "", format.c_str());
    }
    if (shown != ofx::kStatOK) std::fprintf(stderr, "%s\n", line.c_str());
}

void Instance::clear_error() {
    {
        std::lock_guard lock(showing_);
        if (error_.empty()) return;
        error_.clear();
    }
    if (host.persistent_messages && host.persistent_messages->setPersistentMessage) {
        host.persistent_messages->clearPersistentMessage(effect);
    }
}

void Instance::log(const std::string& text) const {
    if (host.messages) host.messages->message(effect, ofx::kMessageLog, "", as_format("Nitlift: " + text).c_str());
}

void Instance::changed(Properties arguments) {
    if (arguments.text(ofx::kPropChangeReason) != ofx::kChangeUserEdited) return;
    const std::string name = arguments.text(ofx::kPropName);
    const ofx::Time time = arguments.number(ofx::kPropTime);
    clear_error();
    bool is_input = name == ofx::kImageEffectSimpleSourceClipName;
    for (const Record& input : node.inputs) is_input |= name == input.text("name");
    if (name == "analyse_again" || (is_input && has_rendered)) ++generation;

    for (const Record& declared : node.parameters) {
        if (!declared.has("initial")) continue;
        const std::string stamp = value(declared, time);
        if (declared.has("follows." + name) || (stamp.empty() && name == declared.text("name"))) {
            Call call(Worker::get());
            call.send(request("stamp", time).set("name", declared.text("name")));
            const std::string fresh = call.wait([] { return false; }).text("text");
            if (fresh != stamp) set(declared, fresh);
        } else if (stamp.empty()) {
            set(declared, declared.text("initial"));
        }
    }
}

void Instance::clip_preferences(Properties results) const {
    if (node.has("reach_frames")) results.set(ofx::kImageEffectFrameVarying, 1);
    if (host.mixed_depths) {  // an 8-bit source is no reason for 8-bit HDR
        results.set(ofx::kClipDepthPrefix + std::string(ofx::kImageEffectOutputClipName), ofx::kBitDepthFloat);
    }
}

// The whole source, whatever part of the output is wanted.
void Instance::regions_of_interest(ofx::Time time, Properties results) const {
    const Clip source = clip(ofx::kImageEffectSimpleSourceClipName);
    ofx::RectD whole{};
    if (!source.handle || host.effects->clipGetRegionOfDefinition(source.handle, time, &whole) != ofx::kStatOK) return;
    const auto want = [&](const std::string& name) {
        int index = 0;
        for (double edge : {whole.x1, whole.y1, whole.x2, whole.y2})
            results.set(ofx::kClipRoIPrefix + name, edge, index++);
    };
    want(ofx::kImageEffectSimpleSourceClipName);
    for (const Record& input : node.inputs) want(input.text("name"));
}

// By the settings alone, and not by what has been read: a host may key its cache on the answer.
void Instance::frames_needed(ofx::Time time, Properties results) {
    const auto all = host.fetches_on_demand || !may_read_other_frames() ? std::nullopt : frames(time);
    Frames needed{time, time};
    if (const double reach = all ? reach_frames(request("render", time)) : 0) {
        needed = {std::min(time, std::max(all->first, std::round(time) - reach)),
                  std::max(time, std::min(all->last, std::round(time) + reach))};
    }
    const std::string name = ofx::kClipFrameRangePrefix + std::string(ofx::kImageEffectSimpleSourceClipName);
    results.set(name, needed.first, 0);
    results.set(name, needed.last, 1);

    for (const Record& input : node.inputs) {
        const double count = input.number("sampled_frames");
        if (!all || count < 2 || !clip(input.text("name")).connected()) continue;
        std::set<double> times{time};
        for (double index = 0; index < count; ++index)
            times.insert(all->first + std::floor(index * (all->last - all->first) / (count - 1)));
        int place = 0;
        const std::string ranges = ofx::kClipFrameRangePrefix + input.text("name");
        for (double one : times)  // each is a range of its own
            for (int end = 0; end < 2; ++end) results.set(ranges, one, place++);
    }
}
