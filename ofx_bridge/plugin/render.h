// The render action: pixels to the worker and back, or an error frame.
#pragma once

#include "instance.h"

ofx::Status render(Instance& instance, Properties arguments, const Record& limits);
