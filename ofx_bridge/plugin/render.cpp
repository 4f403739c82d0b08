#include "render.h"

#include <cmath>
#include <stdexcept>

#include "pixels.h"
#include "worker.h"

namespace {

constexpr int kNeighbourSlots = 4;  // the worker reads one neighbour while the host supplies the next

Rect rect_of(Properties properties, const char* name) {
    return {properties.integer(name, 0), properties.integer(name, 1), properties.integer(name, 2),
            properties.integer(name, 3)};
}

// One of the host's images, until it goes out of scope. False if the host gave none.
class Image {
  public:
    Image(const Clip& clip, ofx::Time time) {
        ofx::Handle fetched = nullptr;
        if (!clip.handle || host.effects->clipGetImage(clip.handle, time, nullptr, &fetched) != ofx::kStatOK) return;
        properties_.handle = fetched;
    }
    Image(const Image&) = delete;
    ~Image() {
        if (properties_.handle) host.effects->clipReleaseImage(properties_.handle);
    }

    explicit operator bool() const { return properties_.pointer(ofx::kImagePropData) && !bounds().empty(); }
    Rect bounds() const { return rect_of(properties_, ofx::kImagePropBounds); }
    bool premultiplied() const {
        return properties_.text(ofx::kImageEffectPropPreMultiplication) == ofx::kImagePreMultiplied;
    }

    Pixels pixels() const {
        static const std::map<std::string, Depth> depths = {{ofx::kBitDepthByte, Depth::kByte},
                                                            {ofx::kBitDepthShort, Depth::kShort},
                                                            {ofx::kBitDepthHalf, Depth::kHalf},
                                                            {ofx::kBitDepthFloat, Depth::kFloat}};
        static const std::map<std::string, int> layouts = {
            {ofx::kImageComponentRGBA, 4}, {ofx::kImageComponentRGB, 3}, {ofx::kImageComponentAlpha, 1}};
        const std::string depth = properties_.text(ofx::kImageEffectPropPixelDepth);
        const std::string layout = properties_.text(ofx::kImageEffectPropComponents);
        if (!depths.count(depth) || !layouts.count(layout)) {
            throw std::runtime_error("the host gave pixels of an unknown kind: " + layout + " in " + depth);
        }
        return {static_cast<char*>(properties_.pointer(ofx::kImagePropData)),
                properties_.integer(ofx::kImagePropRowBytes), bounds(), depths.at(depth), layouts.at(layout)};
    }

  private:
    Properties properties_;
};

// Shared memory that holds one picture at a time.
class Slot {
  public:
    Slot(Call& call, const Record& limits) : call_(call), limits_(limits) {}

    // Every `step`th pixel of every `step`th row; or all, if some are bad, since their repair needs those around them.
    std::string fill_sample(const Pixels& pixels, int64_t step, bool unpremultiply) {
        const Pixels sample = pixels.sample(step);
        const std::string words = fill(sample, sample.bounds, unpremultiply);
        return is_finite_ || step == 1 ? words : fill(pixels, pixels.bounds, unpremultiply);
    }

    // Returns the words by which the worker finds it.
    std::string fill(const Pixels& pixels, const Rect& bounds, bool unpremultiply) {
        const int64_t width = bounds.width(), height = bounds.height(), count = pixels.components == 4 ? 4 : 3;
        if (double(std::max(width, height)) > limits_.number("max_side") ||
            double(width * height) > limits_.number("max_pixels")) {
            throw std::runtime_error(std::to_string(width) + "x" + std::to_string(height) + " is past the limit of " +
                                     limits_.text("max_side") + " pixels a side and " + limits_.text("max_pixels") +
                                     " in all");
        }
        const uint64_t bytes = count * width * height * sizeof(float);
        if (region_.size < bytes) region_ = call_.region(bytes);
        planes = {region_.floats, bounds, count == 4};
        is_finite_ = read_pixels(pixels, planes, unpremultiply);
        std::string words = std::to_string(region_.offset);
        for (int64_t number : {int64_t(region_.size), count, height, width, int64_t(is_finite_)})
            words += "," + std::to_string(number);
        return words;
    }

    Planes planes{};

  private:
    Call& call_;
    const Record& limits_;
    Region region_{};
    bool is_finite_ = true;
};

// Adds the frame's number, its clip's range and how it is wanted. Returns the host's time of frame 0.
double describe_moment(Record& request, Instance& instance, Properties arguments, const Rect& bounds) {
    const ofx::Time time = arguments.number(ofx::kPropTime);
    const auto frames = instance.frames(time);
    const double origin = frames && host.shifts_time ? frames->first : 0;
    request.set("frame", std::round(time) - origin);
    if (frames) request.set("first", frames->first - origin).set("last", frames->last - origin);
    instance.has_rendered = true;
    if (instance.may_read_other_frames()) request.set("generation", instance.generation);
    request.set("draft", arguments.integer(ofx::kImageEffectPropRenderQualityDraft) != 0);
    request.set("scale_x", arguments.number(ofx::kImageEffectPropRenderScale, 0, 1));
    request.set("scale_y", arguments.number(ofx::kImageEffectPropRenderScale, 1, 1));
    if (frames && instance.reach_frames(request) > 0) {
        // What was read for one view of the clip must not serve another, nor a viewer's a delivery. Where bounds
        // are free they may be animated; elsewhere they can be the only sign of a thumbnail.
        Record view{"clip"};
        for (auto* name : {"scale_x", "scale_y", "value.alpha_mode"}) view.set(name, request.text(name));
        view.set("generation", instance.generation);
        view.set("interactive", arguments.integer(ofx::kImageEffectPropInteractiveRenderStatus));
        if (!host.any_bounds) view.set("width", double(bounds.width())).set("height", double(bounds.height()));
        request.set("clip", view.line()).set("slots", kNeighbourSlots);
    }
    return origin;
}

void convert(Instance& instance, Properties arguments, const Record& limits, const Pixels& output, const Rect& window) {
    const ofx::Time time = arguments.number(ofx::kPropTime);
    const Clip source_clip = instance.clip(ofx::kImageEffectSimpleSourceClipName);
    const Image source(source_clip, time);
    if (!source) throw std::runtime_error("the host gave no picture for the Source input");

    Record request = instance.request("render", time);
    const std::string alpha_mode = request.text("value.alpha_mode");
    const bool premultiplied = alpha_mode == "host" ? source.premultiplied() : alpha_mode == "premultiplied";
    const double origin = describe_moment(request, instance, arguments, source.bounds());
    request.set("floats", output.depth == Depth::kFloat || output.depth == Depth::kHalf);

    std::string replaced;
    Call call(Worker::get(&replaced));
    if (!replaced.empty()) instance.log(replaced);
    Slot picture(call, limits);
    std::vector<Slot> neighbours(kNeighbourSlots, picture);
    request.set("image.Source", picture.fill(source.pixels(), source.bounds(), premultiplied));
    for (const Record& input : instance.node.inputs) {
        const Clip clip = instance.clip(input.text("name"));
        if (!clip.connected()) continue;
        if (const Image image{clip, time}) {  // Resolve says that every clip is connected
            request.set("image." + input.text("name"), Slot(call, limits).fill(image.pixels(), source.bounds(), false));
        }
    }

    const auto aborted = [&] { return instance.aborted(); };
    call.send(request);
    for (Record reply; (reply = call.wait(aborted)).kind == "fetch";) {
        Record answer{"frame"};
        const std::string input = reply.text("input");
        if (const Image image{input.empty() ? source_clip : instance.clip(input), reply.number("frame") + origin}) {
            Slot& slot = neighbours.at(size_t(reply.number("slot")));
            const auto step = image.bounds() == source.bounds() ? std::max(1.0, reply.number("step")) : 1;
            answer.set("image", input.empty() ? slot.fill_sample(image.pixels(), int64_t(step), premultiplied)
                                              : slot.fill(image.pixels(), source.bounds(), false));
        }
        if (aborted()) throw Aborted{};  // the fetch was cut short, which is not the end of the clip
        call.send(answer);
    }
    if (instance.node.number("opaque")) picture.planes.has_alpha = false;
    write_pixels(picture.planes, output, window, premultiplied);
}

}  // namespace

ofx::Status render(Instance& instance, Properties arguments, const Record& limits) {
    const Image image(instance.clip(ofx::kImageEffectOutputClipName), arguments.number(ofx::kPropTime));
    const Rect window = rect_of(arguments, ofx::kImageEffectPropRenderWindow);
    if (window.empty() || instance.aborted()) return ofx::kStatOK;
    if (!image) throw std::runtime_error("the host gave nowhere to put the result");
    const Pixels output = image.pixels();
    try {
        convert(instance, arguments, limits, output, window);
        instance.clear_error();
    } catch (const Aborted&) {  // the host throws the frame away
    } catch (const std::exception& error) {
        if (instance.aborted()) return ofx::kStatOK;
        paint_error(output, window);
        instance.show_error(error.what());
        return host.hides_failures ? ofx::kStatOK : ofx::kStatFailed;
    }
    return ofx::kStatOK;
}
