#include "objects.h"

#include <algorithm>
#include <cstring>
#include <utility>

using namespace ofx;

Record quirks;
thread_local Render* rendering = nullptr;
thread_local std::string acting;
std::atomic<int> images_out{0};
std::mutex message_mutex;

double PropertySet::number(const std::string& name, size_t index, double fallback) const {
    const auto found = values.find(name);
    if (found == values.end() || index >= found->second.size()) return fallback;
    if (const auto* whole = std::get_if<int>(&found->second[index])) return *whole;
    const auto* real = std::get_if<double>(&found->second[index]);
    return real ? *real : fallback;
}

std::string PropertySet::text(const std::string& name, size_t index) const {
    const auto found = values.find(name);
    if (found == values.end() || index >= found->second.size()) return "";
    const auto* words = std::get_if<std::string>(&found->second[index]);
    return words ? *words : to_text(number(name, index));
}

Frame::Frame(const Record& format) : format(format), top_first(quirks.number("negative_rows")) {
    const std::string &depth = format.text("depth"), &components = format.text("components");
    const size_t sample = depth == kBitDepthFloat ? 4 : depth == kBitDepthByte ? 1 : 2;
    const size_t count = components == kImageComponentRGBA ? 4 : components == kImageComponentRGB ? 3 : 1;
    row_bytes = sample * count * size_t(format.number("width"));
    bytes.resize(row_bytes * size_t(format.number("height")));
}

char* Frame::row(size_t index) {
    const size_t offset = index * row_bytes;
    return bytes.data() + (top_first ? offset : bytes.size() - row_bytes - offset);
}

Status act(Effect& effect, const char* action, PropertySet* in, PropertySet* out) {
    const std::string outer = std::exchange(acting, action);
    const bool global = acting == kActionLoad || acting == kActionUnload;
    const Status status = effect.plugin->mainEntry(action, global ? nullptr : &effect, in, out);
    acting = outer;
    return status;
}

Status render(Render& job) {
    Effect& effect = *job.effect;
    const Record& order = *job.order;
    Clip& source = effect.clips.at(kImageEffectSimpleSourceClipName);
    PropertySet in{{{kPropTime, {job.time}},
                    {kImageEffectPropRenderScale, {order.number("scale_x"), order.number("scale_y")}},
                    {kImageEffectPropRenderQualityDraft, {int(order.number("draft"))}},
                    {kImageEffectPropInteractiveRenderStatus, {int(order.number("interactive"))}}}};
    act(effect, kImageEffectActionGetClipPreferences, nullptr, &job.needs);
    act(effect, kImageEffectActionGetRegionsOfInterest, &in, &job.needs);
    act(effect, kImageEffectActionGetFramesNeeded, &in, &job.needs);

    Record format = source.format;
    const std::string depth = job.needs.text(kClipDepthPrefix + std::string(kImageEffectOutputClipName));
    if (!depth.empty() && !quirks.number("mixed_depths")) report("fault", "another depth was asked for");
    if (!depth.empty()) format.set("depth", depth);
    job.output = std::make_shared<Frame>(format);
    const int x = int(format.number("x")), y = int(format.number("y"));
    const int whole[] = {x, y, x + int(format.number("width")), y + int(format.number("height"))};
    for (int i = 0; i < 4; ++i) {
        const std::string edge = "window." + std::to_string(i);
        in.values[kImageEffectPropRenderWindow].push_back(order.has(edge) ? int(order.number(edge)) : whole[i]);
        if (job.needs.number(kClipRoIPrefix + std::string(kImageEffectSimpleSourceClipName), i, whole[i]) != whole[i]) {
            report("fault", "the region of interest is not the whole source");
        }
    }

    std::unique_lock lock(message_mutex);
    const bool blocked = quirks.number("blocked_by_message") && !effect.standing_message.empty();
    lock.unlock();
    Render* const outer = std::exchange(rendering, &job);
    job.began = std::chrono::steady_clock::now();
    const Status status = blocked || effect.disabled ? kStatFailed : act(effect, kImageEffectActionRender, &in);
    rendering = outer;
    if (status != kStatOK && quirks.number("hides_failures")) {
        const auto index = size_t(job.time - source.format.number("first"));
        if (index < source.frames.size()) job.output = source.frames[index];
        return kStatOK;
    }
    return status;
}
