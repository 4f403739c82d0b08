// The host: its suites, its properties, and the ways in which it is known to differ.
#pragma once

#include <string>

#include "abi.h"

// A property that the host lacks reads as the fallback, and is not set.
struct Properties {
    ofx::Handle handle = nullptr;

    std::string text(const char* name, int index = 0) const;
    double number(const char* name, int index = 0, double fallback = 0) const;
    int integer(const char* name, int index = 0) const;
    void* pointer(const char* name) const;

    void set(const std::string& name, const std::string& value, int index = 0) const;
    void set(const std::string& name, double value, int index = 0) const;
    void set(const std::string& name, int value, int index = 0) const;
};

struct Host {
    const ofx::PropertySuiteV1* properties = nullptr;
    const ofx::ImageEffectSuiteV1* effects = nullptr;
    const ofx::ParameterSuiteV1* parameters = nullptr;
    const ofx::MessageSuiteV1* messages = nullptr;
    const ofx::MessageSuiteV2* persistent_messages = nullptr;

    bool other_frames = false, any_bounds = false, mixed_depths = false;
    // Resolve shows the source, in silence, if a render fails. Its clock starts somewhere else on each page.
    bool hides_failures = false, shifts_time = false;
    // Resolve gives any frame on demand, as Blackmagic's own sample asks for them, so it is told of none.
    bool fetches_on_demand = false;
    bool works_in_linear = false;
    // Nuke crashes if a value is set while an instance is created.
    bool fragile_creation = false;

    // False if a suite that we need is missing. Only the first call that succeeds does anything.
    bool connect(const ofx::Host& given);
    Properties properties_of(ofx::Handle effect) const;
};

extern Host host;
