// The part of the OpenFX 1.4 binary interface that we use. Suites are tables of functions, so order is everything:
// tests/ofx_bridge/test_abi.py compares every size, offset and string with the official headers.
#pragma once

namespace ofx {

using Status = int;
using Handle = void*;
using Time = double;

constexpr Status kStatOK = 0;
constexpr Status kStatFailed = 1;
constexpr Status kStatErrUnknown = 3;
constexpr Status kStatErrMissingHostFeature = 4;
constexpr Status kStatErrBadHandle = 9;
constexpr Status kStatErrBadIndex = 10;
constexpr Status kStatReplyDefault = 14;
constexpr int kImageEffectPluginApiVersion = 1;

struct RectD {
    double x1;
    double y1;
    double x2;
    double y2;
};

struct Host {
    Handle host;
    const void* (*fetchSuite)(Handle, const char*, int);
};

struct Plugin {
    const char* pluginApi;
    int apiVersion;
    const char* pluginIdentifier;
    unsigned pluginVersionMajor;
    unsigned pluginVersionMinor;
    void (*setHost)(Host*);
    Status (*mainEntry)(const char*, const void*, Handle, Handle);
};

struct PropertySuiteV1 {
    Status (*propSetPointer)(Handle, const char*, int, void*);
    Status (*propSetString)(Handle, const char*, int, const char*);
    Status (*propSetDouble)(Handle, const char*, int, double);
    Status (*propSetInt)(Handle, const char*, int, int);
    Status (*propSetPointerN)(Handle, const char*, int, void* const*);
    Status (*propSetStringN)(Handle, const char*, int, const char* const*);
    Status (*propSetDoubleN)(Handle, const char*, int, const double*);
    Status (*propSetIntN)(Handle, const char*, int, const int*);
    Status (*propGetPointer)(Handle, const char*, int, void**);
    Status (*propGetString)(Handle, const char*, int, char**);
    Status (*propGetDouble)(Handle, const char*, int, double*);
    Status (*propGetInt)(Handle, const char*, int, int*);
    Status (*propGetPointerN)(Handle, const char*, int, void**);
    Status (*propGetStringN)(Handle, const char*, int, char**);
    Status (*propGetDoubleN)(Handle, const char*, int, double*);
    Status (*propGetIntN)(Handle, const char*, int, int*);
    Status (*propReset)(Handle, const char*);
    Status (*propGetDimension)(Handle, const char*, int*);
};

// This table and the next stop at the last function that we call.
struct ImageEffectSuiteV1 {
    Status (*getPropertySet)(Handle, Handle*);
    Status (*getParamSet)(Handle, Handle*);
    Status (*clipDefine)(Handle, const char*, Handle*);
    Status (*clipGetHandle)(Handle, const char*, Handle*, Handle*);
    Status (*clipGetPropertySet)(Handle, Handle*);
    Status (*clipGetImage)(Handle, Time, const RectD*, Handle*);
    Status (*clipReleaseImage)(Handle);
    Status (*clipGetRegionOfDefinition)(Handle, Time, RectD*);
    int (*abort)(Handle);
};

struct ParameterSuiteV1 {
    Status (*paramDefine)(Handle, const char*, const char*, Handle*);
    Status (*paramGetHandle)(Handle, const char*, Handle*, Handle*);
    Status (*paramSetGetPropertySet)(Handle, Handle*);
    Status (*paramGetPropertySet)(Handle, Handle*);
    Status (*paramGetValue)(Handle, ...);
    Status (*paramGetValueAtTime)(Handle, Time, ...);
    Status (*paramGetDerivative)(Handle, Time, ...);
    Status (*paramGetIntegral)(Handle, Time, Time, ...);
    Status (*paramSetValue)(Handle, ...);
};

struct MessageSuiteV1 {
    Status (*message)(Handle, const char*, const char*, const char*, ...);
};

struct MessageSuiteV2 {
    Status (*message)(Handle, const char*, const char*, const char*, ...);
    Status (*setPersistentMessage)(Handle, const char*, const char*, const char*, ...);
    Status (*clearPersistentMessage)(Handle);
};

// Most strings are their own names.
#define OFX_NAME(name) constexpr char k##name[] = "Ofx" #name
OFX_NAME(PropertySuite);
OFX_NAME(ImageEffectSuite);
OFX_NAME(ParameterSuite);
OFX_NAME(MessageSuite);

OFX_NAME(ActionLoad);
OFX_NAME(ActionUnload);
OFX_NAME(ActionDescribe);
OFX_NAME(ActionCreateInstance);
OFX_NAME(ActionDestroyInstance);
OFX_NAME(ActionInstanceChanged);
OFX_NAME(ActionPurgeCaches);
OFX_NAME(ImageEffectActionDescribeInContext);
OFX_NAME(ImageEffectActionGetClipPreferences);
OFX_NAME(ImageEffectActionGetRegionsOfInterest);
OFX_NAME(ImageEffectActionGetFramesNeeded);
OFX_NAME(ImageEffectActionRender);

OFX_NAME(PropName);
OFX_NAME(PropType);
OFX_NAME(PropLabel);
OFX_NAME(PropShortLabel);
OFX_NAME(PropLongLabel);
OFX_NAME(PropPluginDescription);
OFX_NAME(PropTime);
OFX_NAME(PropInstanceData);
OFX_NAME(PropChangeReason);
OFX_NAME(ChangeUserEdited);
OFX_NAME(ChangePluginEdited);
OFX_NAME(TypeClip);
OFX_NAME(TypeParameter);
OFX_NAME(MessageError);
OFX_NAME(MessageLog);

OFX_NAME(ImageEffectContextFilter);
OFX_NAME(ImageEffectContextGeneral);
OFX_NAME(ImageEffectFrameVarying);
OFX_NAME(ImageEffectRenderFullySafe);
OFX_NAME(ImageEffectPluginRenderThreadSafety);
OFX_NAME(ImageEffectPluginPropGrouping);
OFX_NAME(ImageEffectPluginPropHostFrameThreading);
OFX_NAME(ImageEffectPropContext);
OFX_NAME(ImageEffectPropSupportedContexts);
OFX_NAME(ImageEffectPropSupportedPixelDepths);
OFX_NAME(ImageEffectPropSupportedComponents);
OFX_NAME(ImageEffectPropSupportsMultiResolution);
OFX_NAME(ImageEffectPropSupportsTiles);
OFX_NAME(ImageEffectPropTemporalClipAccess);
OFX_NAME(ImageEffectPropFrameRange);
OFX_NAME(ImageEffectPropRenderWindow);
OFX_NAME(ImageEffectPropRenderScale);
OFX_NAME(ImageEffectPropRenderQualityDraft);
OFX_NAME(ImageEffectPropInteractiveRenderStatus);
OFX_NAME(ImageEffectPropRegionOfInterest);

OFX_NAME(ImageClipPropOptional);
OFX_NAME(ImageClipPropIsMask);
OFX_NAME(ImageClipPropConnected);
OFX_NAME(ImageEffectPropPixelDepth);
OFX_NAME(ImageEffectPropComponents);
OFX_NAME(ImageEffectPropPreMultiplication);
OFX_NAME(ImagePropData);
OFX_NAME(ImagePropBounds);
OFX_NAME(ImagePropRowBytes);
OFX_NAME(BitDepthByte);
OFX_NAME(BitDepthShort);
OFX_NAME(BitDepthHalf);
OFX_NAME(BitDepthFloat);
OFX_NAME(ImageComponentRGBA);
OFX_NAME(ImageComponentRGB);
OFX_NAME(ImageComponentAlpha);

OFX_NAME(ParamTypeDouble);
OFX_NAME(ParamTypeInteger);
OFX_NAME(ParamTypeBoolean);
OFX_NAME(ParamTypeChoice);
OFX_NAME(ParamTypeString);
OFX_NAME(ParamTypeGroup);
OFX_NAME(ParamTypePage);
OFX_NAME(ParamTypePushButton);
OFX_NAME(ParamPropDefault);
OFX_NAME(ParamPropHint);
OFX_NAME(ParamPropScriptName);
OFX_NAME(ParamPropParent);
OFX_NAME(ParamPropGroupOpen);
OFX_NAME(ParamPropPageChild);
OFX_NAME(ParamPropAnimates);
OFX_NAME(ParamPropMin);
OFX_NAME(ParamPropMax);
OFX_NAME(ParamPropDisplayMin);
OFX_NAME(ParamPropDisplayMax);
OFX_NAME(ParamPropDigits);
OFX_NAME(ParamPropIncrement);
OFX_NAME(ParamPropChoiceOption);
OFX_NAME(ParamPropStringMode);
OFX_NAME(ParamStringIsFilePath);
#undef OFX_NAME

constexpr char kImageEffectPluginApi[] = "OfxImageEffectPluginAPI";
constexpr char kImageEffectPropSupportsMultipleClipDepths[] = "OfxImageEffectPropMultipleClipDepths";
constexpr char kImagePreMultiplied[] = "OfxImageAlphaPremultiplied";
constexpr char kImageUnPreMultiplied[] = "OfxImageAlphaUnPremultiplied";
constexpr char kImageEffectSimpleSourceClipName[] = "Source";
constexpr char kImageEffectOutputClipName[] = "Output";

// A clip's name follows each of these. The headers have them in their text only.
constexpr char kClipRoIPrefix[] = "OfxImageClipPropRoI_";
constexpr char kClipFrameRangePrefix[] = "OfxImageClipPropFrameRange_";
constexpr char kClipDepthPrefix[] = "OfxImageClipPropDepth_";

// Resolve's own, on a clip's instance.
constexpr char kResolveClipPropThumbnail[] = "kOfxImageClipPropThumbnail";

}  // namespace ofx
