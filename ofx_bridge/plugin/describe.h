// Telling the host what a node is. Neither call can fail, since an error here crashes Nuke.
#pragma once

#include "abi.h"
#include "manifest.h"

void describe(const Node& node, ofx::Handle effect);
void describe_in_context(const Node& node, ofx::Handle effect);
