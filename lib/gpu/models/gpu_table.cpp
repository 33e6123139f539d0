#include "gpu/models/gpu_table.hpp"

namespace stagehand {
namespace {

constexpr KnownGpu kModels[] = {
    {"K20", "k20", "35", 5, 6},
    {"K40", "k40", "35", 12},
    {"K80", "k80", "37", 12},

    {"M40", "m40", "52", 12, 24},
    {"M60", "m60", "52", 8},
    {"GTX 980", "gtx980", "52", 4},
    {"GTX 980 Ti", "gtx980ti 980ti", "52", 6},
    {"GTX TITAN X", "gtxtitanx", "52", 12},

    {"P100", "p100", "60", 12, 16},
    {"P4", "p4", "61", 8},
    {"P40", "p40", "61", 24},
    {"Quadro P4000", "p4000", "61", 8},
    {"Quadro P5000", "p5000", "61", 16},
    {"Quadro P6000", "p6000", "61", 24},
    {"GTX 1070", "gtx1070", "61", 8},
    {"GTX 1080", "gtx1080 1080", "61", 8},
    {"GTX 1080 Ti", "gtx1080ti 1080ti", "61", 11},
    {"TITAN Xp", "titanxp gtxtitanxp", "61", 12},
    {"TITAN X (Pascal)", "titanxpascal", "61", 12},

    {"V100", "v100", "70", 16, 32},
    {"V100S", "v100s", "70", 32},
    {"TITAN V", "titanv", "70", 12},
    {"Quadro GV100", "gv100", "70", 32},

    {"T4", "t4", "75", 16},
    {"RTX 2070", "rtx2070", "75", 8},
    {"RTX 2080", "rtx2080 2080", "75", 8},
    {"RTX 2080 Ti", "rtx2080ti 2080ti", "75", 11},
    {"TITAN RTX", "titanrtx rtxtitan", "75", 24},
    {"Quadro RTX 4000", "quadrortx4000", "75", 8},
    {"Quadro RTX 5000", "quadrortx5000", "75", 16},
    {"Quadro RTX 6000", "quadrortx6000", "75", 24},
    {"Quadro RTX 8000", "rtx8000", "75", 48},

    {"A100", "a100", "80", 40, 80},
    {"A800", "a800", "80", 40, 80},
    {"A30", "a30", "80", 24},
    {"A2", "a2", "86", 16},
    {"A10", "a10", "86", 24},
    {"A10G", "a10g", "86", 24},
    {"A16", "a16", "86", 16},
    {"A40", "a40", "86", 48},
    {"RTX A2000", "a2000 rtxa2000", "86", 6, 12},
    {"RTX A4000", "a4000 rtxa4000", "86", 16},
    {"RTX A4500", "a4500 rtxa4500", "86", 20},
    {"RTX A5000", "a5000 rtxa5000", "86", 24},
    {"RTX A6000", "a6000 rtxa6000", "86", 48},
    {"RTX 3060", "rtx3060", "86", 8, 12},
    {"RTX 3070", "rtx3070", "86", 8},
    {"RTX 3080", "rtx3080 3080", "86", 10, 12},
    {"RTX 3080 Ti", "rtx3080ti 3080ti", "86", 12},
    {"RTX 3090", "rtx3090 3090", "86", 24},

    {"L4", "l4", "89", 24},
    {"L20", "l20", "89", 48},
    {"L40", "l40", "89", 48},
    {"L40S", "l40s", "89", 48},
    {"RTX 2000 Ada", "rtx2000ada ada2000", "89", 16},
    {"RTX 4000 Ada", "rtx4000ada rtx4000sffada ada4000", "89", 20},
    {"RTX 4500 Ada", "rtx4500ada ada4500", "89", 24},
    {"RTX 5000 Ada", "rtx5000ada ada5000", "89", 32},
    {"RTX 6000 Ada", "rtx6000ada ada6000 6000ada", "89", 48},
    {"RTX 4060", "rtx4060", "89", 8},
    {"RTX 4070", "rtx4070", "89", 12},
    {"RTX 4080", "rtx4080", "89", 16},
    {"RTX 4090", "rtx4090 4090", "89", 24},

    {"H100", "h100", "90", 80, 94},
    {"H800", "h800", "90", 80},
    {"H20", "h20", "90", 96},
    {"H200", "h200", "90", 141},
    {"GH200", "gh200", "90", 96, 144},

    {"B200", "b200", "100", 180},
    {"GB200", "gb200", "100", 186},
    {"B300", "b300", "103", 288},
    {"GB300", "gb300", "103", 288},
    {"RTX PRO 4000", "rtxpro4000 pro4000", "120", 24},
    {"RTX PRO 4500", "rtxpro4500 pro4500", "120", 32},
    {"RTX PRO 5000", "rtxpro5000 pro5000", "120", 48, 72},
    {"RTX PRO 6000", "rtxpro6000 pro6000 rtx6000pro", "120", 96},
    {"RTX 5060", "rtx5060", "120", 8},
    {"RTX 5070", "rtx5070", "120", 12},
    {"RTX 5080", "rtx5080", "120", 16},
    {"RTX 5090", "rtx5090 5090", "120", 32},
    {"GB10", "gb10", "121", 128},

    {"MI100", "mi100", "gfx908", 32},
    {"MI210", "mi210", "gfx90a", 64},
    {"MI250", "mi250 mi250x mi200", "gfx90a", 64},
    {"MI300", "mi300 mi300a mi300x", "gfx942", 128, 192},

    // NVIDIA gave these names to chips of several generations.
    {"TITAN X", "titanx", "52 61", 12},
    {"RTX 4000", "rtx4000", "75 89 120", 8, 24},
    {"RTX 5000", "rtx5000", "75 89 120", 16, 72},
    {"RTX 6000", "rtx6000", "75 89 120", 24, 96},
};

constexpr KnownGpu kFamilies[] = {
    {"Kepler", "kepler", "30 35 37"},
    {"Maxwell", "maxwell", "50 52"},
    {"Pascal", "pascal", "60 61"},
    {"Volta", "volta", "70"},
    {"Turing", "turing", "75"},
    {"Ampere", "ampere", "80 86"},
    {"Ada", "ada adalovelace lovelace", "89"},
    {"Hopper", "hopper", "90"},
    {"Blackwell", "blackwell", "100 103 120 121"},
};

}  // namespace

std::span<const KnownGpu> known_models() { return kModels; }
std::span<const KnownGpu> known_families() { return kFamilies; }

}  // namespace stagehand
