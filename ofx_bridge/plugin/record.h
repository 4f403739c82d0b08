// The lines that the manifest and the pipes hold. ofx_bridge/records.py is the twin.
#pragma once

#include <map>
#include <string>

constexpr int kRecordVersion = 1;

struct Record {
    std::string kind;
    std::map<std::string, std::string> fields = {};

    static Record parse(std::string line);
    std::string line() const;

    bool has(const std::string& key) const { return fields.count(key) > 0; }
    // Empty, and zero, for a field that is absent.
    const std::string& text(const std::string& key) const;
    double number(const std::string& key) const;

    Record& set(const std::string& key, const std::string& value);
    Record& set(const std::string& key, double value);
};

// With a decimal point, whatever the host's locale.
std::string to_text(double value);
