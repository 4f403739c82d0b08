#include "describe.h"

#include <cmath>
#include <initializer_list>

#include "host.h"

namespace {

void set_all(Properties properties, const char* name, std::initializer_list<const char*> values) {
    int index = 0;
    for (const char* value : values) properties.set(name, value, index++);
}

void set_label(Properties properties, const std::string& label) {
    for (auto* name : {ofx::kPropLabel, ofx::kPropShortLabel, ofx::kPropLongLabel}) properties.set(name, label);
}

Properties define_clip(ofx::Handle effect, const std::string& name) {
    Properties clip;
    host.effects->clipDefine(effect, name.c_str(), &clip.handle);
    set_all(clip, ofx::kImageEffectPropSupportedComponents, {ofx::kImageComponentRGBA, ofx::kImageComponentRGB});
    clip.set(ofx::kImageEffectPropSupportsTiles, 0);
    return clip;
}

// Resolve holds a number to -1..1, or to 0, unless it has both ranges.
template <class Value>
void set_ranges(Properties properties, const Record& parameter) {
    properties.set(ofx::kParamPropMin, Value(parameter.number("min")));
    properties.set(ofx::kParamPropMax, Value(parameter.number("max")));
    properties.set(ofx::kParamPropDisplayMin, Value(parameter.number("low")));
    properties.set(ofx::kParamPropDisplayMax, Value(parameter.number("high")));
}

const char* ofx_type(const std::string& type) {
    if (type == "number") return ofx::kParamTypeDouble;
    if (type == "integer") return ofx::kParamTypeInteger;
    if (type == "toggle") return ofx::kParamTypeBoolean;
    if (type == "choice") return ofx::kParamTypeChoice;
    if (type == "group") return ofx::kParamTypeGroup;
    if (type == "button") return ofx::kParamTypePushButton;
    return ofx::kParamTypeString;
}

void define_parameter(ofx::Handle set, const Record& parameter) {
    const std::string &name = parameter.text("name"), &type = parameter.text("type");
    Properties properties;
    host.parameters->paramDefine(set, ofx_type(type), name.c_str(), &properties.handle);
    set_label(properties, parameter.text("label"));
    properties.set(ofx::kParamPropScriptName, name);
    properties.set(ofx::kParamPropHint, parameter.text("hint"));
    if (!parameter.text("group").empty()) properties.set(ofx::kParamPropParent, parameter.text("group"));
    if (type == "group") properties.set(ofx::kParamPropGroupOpen, int(!parameter.number("closed")));
    if (type == "group" || type == "button") return;

    properties.set(ofx::kParamPropAnimates, int(type == "number"));
    if (type == "number") {
        properties.set(ofx::kParamPropDefault, parameter.number("default"));
        properties.set(ofx::kParamPropDigits, int(parameter.number("digits")));
        properties.set(ofx::kParamPropIncrement, std::pow(10.0, -parameter.number("digits")));
        set_ranges<double>(properties, parameter);
    } else if (type == "integer" || type == "toggle" || type == "choice") {
        for (int i = 0; parameter.has("label." + std::to_string(i)); ++i) {
            properties.set(ofx::kParamPropChoiceOption, parameter.text("label." + std::to_string(i)), i);
        }
        const bool linear = host.works_in_linear && parameter.has("linear_default");
        properties.set(ofx::kParamPropDefault, int(parameter.number(linear ? "linear_default" : "default")));
        if (type == "integer") set_ranges<int>(properties, parameter);
    } else {
        properties.set(ofx::kParamPropDefault, parameter.text("default"));
        if (type == "file") properties.set(ofx::kParamPropStringMode, ofx::kParamStringIsFilePath);
    }
}

}  // namespace

void describe(const Node& node, ofx::Handle effect) {
    const Properties properties = host.properties_of(effect);
    set_label(properties, node.text("label"));
    properties.set(ofx::kPropPluginDescription, node.text("description"));
    properties.set(ofx::kImageEffectPluginPropGrouping, node.text("menu"));
    set_all(properties, ofx::kImageEffectPropSupportedContexts,
            {ofx::kImageEffectContextFilter, ofx::kImageEffectContextGeneral});
    set_all(properties, ofx::kImageEffectPropSupportedPixelDepths,
            {ofx::kBitDepthFloat, ofx::kBitDepthHalf, ofx::kBitDepthShort, ofx::kBitDepthByte});
    properties.set(ofx::kImageEffectPluginRenderThreadSafety, ofx::kImageEffectRenderFullySafe);
    properties.set(ofx::kImageEffectPluginPropHostFrameThreading, 0);
    properties.set(ofx::kImageEffectPropSupportsTiles, 0);  // a node is given the whole picture
    properties.set(ofx::kImageEffectPropSupportsMultiResolution, 1);
    properties.set(ofx::kImageEffectPropSupportsMultipleClipDepths, 1);
    properties.set(ofx::kImageEffectPropTemporalClipAccess, int(host.other_frames && node.has("reach_frames")));
}

void describe_in_context(const Node& node, ofx::Handle effect) {
    const int other_frames = host.other_frames && node.has("reach_frames");
    define_clip(effect, ofx::kImageEffectSimpleSourceClipName)
        .set(ofx::kImageEffectPropTemporalClipAccess, other_frames);
    for (const Record& input : node.inputs) {  // none is declared a mask, of which Natron gives only the alpha
        const Properties clip = define_clip(effect, input.text("name"));
        clip.set(ofx::kImageEffectPropSupportedComponents, ofx::kImageComponentAlpha, 2);
        clip.set(ofx::kImageClipPropOptional, 1);
        clip.set(ofx::kImageEffectPropTemporalClipAccess, other_frames);
    }
    define_clip(effect, ofx::kImageEffectOutputClipName);

    ofx::Handle set = nullptr;
    host.effects->getParamSet(effect, &set);
    Properties page;
    host.parameters->paramDefine(set, ofx::kParamTypePage, "Controls", &page.handle);
    int index = 0;
    for (const Record& parameter : node.parameters) {
        define_parameter(set, parameter);
        page.set(ofx::kParamPropPageChild, parameter.text("name"), index++);
    }
}
