// Prints where CuTe says that each value of an mma or ldmatrix fragment belongs, lane by lane.
#include <cstdio>
#include <cute/tensor.hpp>
#include <cute/atom/copy_traits_sm75.hpp>
#include <cute/atom/mma_traits_sm75.hpp>
#include <cute/atom/mma_traits_sm80.hpp>

using namespace cute;

// Layouts count in columns first: m + 16 k for A, n + 8 k for B, m + 16 n for C, and bits for ldmatrix.
template <class Layout> void positions(const char* name, const char* operand, Layout layout, int step = 1) {
    std::printf("%s %s", name, operand);
    for (int lane = 0; lane < 32; lane++) {
        for (int value = 0; value < size<1>(layout); value += step) std::printf(" %d", int(layout(lane, value)) / step);
    }
    std::printf("\n");
}

template <class Operation> void mma(const char* name) {
    positions(name, "a", typename MMA_Traits<Operation>::ALayout{});
    positions(name, "b", typename MMA_Traits<Operation>::BLayout{});
    positions(name, "c", typename MMA_Traits<Operation>::CLayout{});
}

template <class Operation> void ldmatrix(const char* name) {
    positions(name, "rows", typename Copy_Traits<Operation>::SrcLayout{}, 128);
    positions(name, "halves", typename Copy_Traits<Operation>::DstLayout{}, 16);
}

int main() {
    mma<SM75_16x8x8_F32F16F16F32_TN>("m16n8k8.f16");
    mma<SM80_16x8x8_F32BF16BF16F32_TN>("m16n8k8.bf16");
    mma<SM80_16x8x16_F32F16F16F32_TN>("m16n8k16.f16");
    mma<SM80_16x8x16_F32BF16BF16F32_TN>("m16n8k16.bf16");
    ldmatrix<SM75_U32x1_LDSM_N>("x1");
    ldmatrix<SM75_U32x2_LDSM_N>("x2");
    ldmatrix<SM75_U32x4_LDSM_N>("x4");
    ldmatrix<SM75_U16x2_LDSM_T>("x1.trans");
    ldmatrix<SM75_U16x4_LDSM_T>("x2.trans");
    ldmatrix<SM75_U16x8_LDSM_T>("x4.trans");
}
