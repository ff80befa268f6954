# A function with no size and no unwind table, so that nothing tells where it ends.
    .text
    .globl main
    .type main, %function
main:
    nop
    ret
