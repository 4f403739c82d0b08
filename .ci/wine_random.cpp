// The one function of bcryptprimitives.dll that Rust programs, such as safetensors, import and Wine 8 lacks.
#include <windows.h>

// After windows.h, which it needs.
#include <ntsecapi.h>

extern "C" __declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE bytes, SIZE_T count) {
    return RtlGenRandom(bytes, ULONG(count));
}
