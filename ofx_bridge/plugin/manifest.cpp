#include "manifest.h"

#include <filesystem>
#include <fstream>

#include "system.h"

Manifest Manifest::read() {
    // Found once, because the host may have loaded us by a relative path and then changed its folder.
    static const auto system = std::filesystem::absolute(std::filesystem::u8path(plugin_path())).parent_path();
    const auto resources = system.parent_path() / "Resources" / system.filename();
    Manifest manifest;
    manifest.resources = resources.u8string();
    std::ifstream file(resources / "manifest.txt", std::ios::binary);
    for (std::string line; std::getline(file, line);) {
        const Record record = Record::parse(line);
        if (record.kind == "nitlift") manifest.header = record;
        if (manifest.header.number("version") != kRecordVersion) continue;
        if (record.kind == "worker") manifest.python = record.text("python");
        if (record.kind == "environment") manifest.environment[record.text("name")] = record.text("value");
        if (record.kind == "node") manifest.nodes.push_back({record});
        if (manifest.nodes.empty()) continue;
        if (record.kind == "input") manifest.nodes.back().inputs.push_back(record);
        if (record.kind == "reach") manifest.nodes.back().reaches.push_back(record);
        if (record.kind == "parameter") manifest.nodes.back().parameters.push_back(record);
    }
    return manifest;
}
