"""Our declarations against the official ones. Our own host shares them, so it cannot catch a mistake there."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.ofx_bridge.support import ROOT

HEADERS = Path(os.environ.get("OPENFX_INCLUDE", "absent"))
ABI = ROOT / "ofx_bridge" / "plugin" / "abi.h"
_CUT_SHORT = ("ImageEffectSuiteV1", "ParameterSuiteV1")

# Maps an official type to the one that we declare for it.
_PRELUDE = """
#include <cstddef>
#include <string_view>
#include <type_traits>
#include "ofxImageEffect.h"
#include "ofxMessage.h"
#include "abi.h"
template <class T> struct Ours { using type = T; };
template <class T> using ours = typename Ours<T>::type;
template <class T> struct Ours<T*> { using type = ours<T>*; };
template <class T> struct Ours<const T> { using type = const ours<T>; };
template <class R, class... A> struct Ours<R(A...)> { using type = ours<R>(ours<A>...); };
template <class R, class... A> struct Ours<R(A..., ...)> { using type = ours<R>(ours<A>..., ...); };
template <> struct Ours<OfxRectD> { using type = ofx::RectD; };
template <> struct Ours<OfxHost> { using type = ofx::Host; };
#define OPAQUE(Handle) template <> struct Ours<Handle> { using type = void*; };
OPAQUE(OfxPropertySetHandle) OPAQUE(OfxImageEffectHandle) OPAQUE(OfxImageClipHandle)
OPAQUE(OfxParamSetHandle) OPAQUE(OfxParamHandle)
"""


@pytest.mark.skipif(not HEADERS.is_dir(), reason="OPENFX_INCLUDE does not name the official headers' folder")
def test_every_size_offset_type_and_string():
    source, claims = ABI.read_text(), []
    for name, body in re.findall(r"struct (\w+) \{\n(.*?)\n\};", source, re.DOTALL):
        claims.append(f"sizeof(ofx::{name}) {'<=' if name in _CUT_SHORT else '=='} sizeof(Ofx{name})")
        for line in body.splitlines():
            member = re.search(r"\(\*(\w+)\)|(\w+);", line)
            member = member[1] or member[2]
            claims.append(f"offsetof(ofx::{name}, {member}) == offsetof(Ofx{name}, {member})")
            claims.append(f"std::is_same_v<decltype(ofx::{name}::{member}), ours<decltype(Ofx{name}::{member})>>")
    claims += [f"ofx::k{name} == kOfx{name}" for name in re.findall(r"constexpr (?:Status|int) k(\w+)", source)]
    strings = re.findall(r"^(?:OFX_NAME\(|constexpr char k)(\w+)", source, re.MULTILINE)
    official = [name for name in strings if not name.endswith("Prefix") and not name.startswith("Resolve")]
    claims += [f"std::string_view(ofx::k{name}) == kOfx{name}" for name in official]
    assert len(claims) > 200
    program = _PRELUDE + "".join(f"static_assert({claim});\n" for claim in claims)
    command = ["g++", "-std=c++17", "-fsyntax-only", f"-I{HEADERS}", f"-I{ABI.parent}", "-x", "c++", "-"]
    subprocess.run(command, input=program, text=True, check=True)

    prefixes = re.findall(r'Prefix\[\] = "(\w+)"', source)
    assert prefixes and all(prefix in (HEADERS / "ofxImageEffect.h").read_text() for prefix in prefixes)
