#include "host.h"

Host host;

std::string Properties::text(const char* name, int index) const {
    char* value = nullptr;
    return handle && host.properties->propGetString(handle, name, index, &value) == ofx::kStatOK && value ? value : "";
}

double Properties::number(const char* name, int index, double fallback) const {
    double value = 0;
    return handle && host.properties->propGetDouble(handle, name, index, &value) == ofx::kStatOK ? value : fallback;
}

int Properties::integer(const char* name, int index) const {
    int value = 0;
    return handle && host.properties->propGetInt(handle, name, index, &value) == ofx::kStatOK ? value : 0;
}

void* Properties::pointer(const char* name) const {
    void* value = nullptr;
    return handle && host.properties->propGetPointer(handle, name, 0, &value) == ofx::kStatOK ? value : nullptr;
}

void Properties::set(const std::string& name, const std::string& value, int index) const {
    if (handle) host.properties->propSetString(handle, name.c_str(), index, value.c_str());
}

void Properties::set(const std::string& name, double value, int index) const {
    if (handle) host.properties->propSetDouble(handle, name.c_str(), index, value);
}

void Properties::set(const std::string& name, int value, int index) const {
    if (handle) host.properties->propSetInt(handle, name.c_str(), index, value);
}

bool Host::connect(const ofx::Host& given) {
    if (properties && effects && parameters) return true;
    const auto suite = [&](const char* name, int version) { return given.fetchSuite(given.host, name, version); };
    properties = static_cast<const ofx::PropertySuiteV1*>(suite(ofx::kPropertySuite, 1));
    effects = static_cast<const ofx::ImageEffectSuiteV1*>(suite(ofx::kImageEffectSuite, 1));
    parameters = static_cast<const ofx::ParameterSuiteV1*>(suite(ofx::kParameterSuite, 1));
    messages = static_cast<const ofx::MessageSuiteV1*>(suite(ofx::kMessageSuite, 1));
    if (!(properties && effects && parameters)) return false;

    const Properties own{given.host};
    const std::string name = own.text(ofx::kPropName);
    const bool resolve = name.rfind("DaVinciResolve", 0) == 0, nuke = name == "uk.co.thefoundry.nuke";
    other_frames = own.integer(ofx::kImageEffectPropTemporalClipAccess);
    any_bounds = own.integer(ofx::kImageEffectPropSupportsMultiResolution);
    mixed_depths = own.integer(ofx::kImageEffectPropSupportsMultipleClipDepths);
    hides_failures = shifts_time = fetches_on_demand = resolve;
    fragile_creation = nuke;
    works_in_linear = nuke || name == "fr.inria.Natron";
    // Resolve's table may hold garbage, and Nuke renders nothing, so never recovers, while such a message stands.
    if (!resolve && !nuke) persistent_messages = static_cast<const ofx::MessageSuiteV2*>(suite(ofx::kMessageSuite, 2));
    return true;
}

Properties Host::properties_of(ofx::Handle effect) const {
    Properties found;
    effects->getPropertySet(effect, &found.handle);
    return found;
}
