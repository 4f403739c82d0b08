// What `nitlift install` wrote into the bundle: the nodes, and the Python that renders them.
#pragma once

#include <string>
#include <vector>

#include "record.h"

struct Node : Record {
    std::vector<Record> inputs = {}, parameters = {}, reaches = {};
};

struct Manifest {
    Record header;
    std::string resources, python;
    std::map<std::string, std::string> environment;
    std::vector<Node> nodes;

    // Without nodes if it is missing, or of another version.
    static Manifest read();
};
