"""An OpenColorIO processor as CUDA C++. OCIO writes it in HLSL, which `hlsl.cuh` and a few substitutions make C++."""

import re

import PyOpenColorIO as ocio
import torch

from nitlift.kernels.cuda.runtime import source_of
from nitlift.kernels.tracing.program import Program

# As on the CPU; and a grade's controls become constants.
_OPTIMISATION = ocio.OptimizationFlags(int(ocio.OPTIMIZATION_LOSSLESS) | int(ocio.OPTIMIZATION_NO_DYNAMIC_PROPERTIES))
_NUMBER = re.compile(r"(?<![\w.])((?:\d+\.\d*|\.\d+|\d+(?=e))(?:e[-+]?\d+)?)f?")
_SWIZZLE = re.compile(r"(?<=[\w)\]])\.([rgba]{1,4}|[xyzw]{1,4})\b(?=(\s*[-+*/]?=[^=])?)")
_ARRAY = re.compile(r"^static (const .*;)$", re.MULTILINE)


def add_shader(program: Program, processor: ocio.Processor) -> str:
    """Returns the call, as an expression of red, green and blue."""
    shader = ocio.GpuShaderDesc.CreateShaderDesc(language=ocio.GPU_LANGUAGE_HLSL_DX11)
    shader.setAllowTexture1D(False)
    processor.getOptimizedGPUProcessor(_OPTIMISATION).extractGpuShaderInfo(shader)
    text = _as_cpp(shader.getShaderText())

    sizes = [(texture, (texture.width, texture.height, 1)) for texture in shader.getTextures()]
    for texture, size in sizes + [(texture, (texture.edgeLen,) * 3) for texture in shader.get3DTextures()]:
        texels = torch.tensor(texture.getValues()).view(*size, -1)
        layout = ", ".join(map(str, (*texels.shape, int(texture.interpolation != ocio.INTERP_NEAREST))))
        declaration = f"Texture<{layout}> {texture.textureName}{{{program.table(texels)}}};"
        text = re.sub(rf"Texture[23]D {texture.textureName};", declaration, text)

    # As members of a struct, the shader's functions all see its textures.
    name = f"shader{len(program.helpers)}"
    arrays = "\n".join(f"__device__ {array}" for array in _ARRAY.findall(text))
    members = _ARRAY.sub("", text).replace("static const", "const")
    program.helpers += [
        *([] if program.helpers else [source_of("hlsl.cuh")]),
        f"// {processor.getCacheID()}, which tells shaders apart that differ only in their textures",
        f"namespace hlsl::{name} {{\n{arrays}\nstruct Shader {{\nconst float* tables;\n{members}}};\n}}",
    ]
    return f"hlsl::{name}::Shader{{{{tables}}}}.OCIOMain(hlsl::float4({{0}}, {{1}}, {{2}}, 1.f))"


def _as_cpp(hlsl: str) -> str:
    text = re.sub(r"//.*|\bin (?=int|float)|\.rgb(?=[.\[])", "", hlsl)
    return _SWIZZLE.sub(_channels, _NUMBER.sub(r"\1f", text))


def _channels(swizzle: re.Match[str]) -> str:
    indices = ", ".join(str("rgbaxyzw".index(letter) % 4) for letter in swizzle[1])
    return f"[{indices}]" if len(swizzle[1]) == 1 else f".{'write' if swizzle[2] else 'read'}<{indices}>()"
