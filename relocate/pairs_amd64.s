#include "textflag.h"

// LOOK_UP replaces each byte of a vector by the bits that the tables of both its halves give it.
#define LOOK_UP(bytes, low, high) \
	VPSRLW  $4, bytes, Y7     \
	VPAND   Y4, Y7, Y7        \
	VPAND   Y4, bytes, bytes  \
	VPSHUFB Y7, high, Y7      \
	VPSHUFB bytes, low, bytes \
	VPAND   Y7, bytes, bytes

// func skipVectors(halves *[4][16]byte, data []byte) int
TEXT ·skipVectors(SB), NOSPLIT, $0-40
	MOVQ           halves+0(FP), AX
	VBROADCASTI128 0(AX), Y0
	VBROADCASTI128 16(AX), Y1
	VBROADCASTI128 32(AX), Y2
	VBROADCASTI128 48(AX), Y3
	VPCMPEQB       Y4, Y4, Y4
	VPSRLW         $12, Y4, Y4
	VPACKUSWB      Y4, Y4, Y4 // 15 in each byte
	VPXOR          Y8, Y8, Y8

	// DX counts the bytes that are skipped. A round reads 33 from there, so it must stay below CX.
	MOVQ data_base+8(FP), SI
	MOVQ data_len+16(FP), CX
	SUBQ $32, CX
	XORQ DX, DX

round:
	CMPQ    DX, CX
	JGE     done
	VMOVDQU (SI)(DX*1), Y5
	VMOVDQU 1(SI)(DX*1), Y6
	LOOK_UP(Y5, Y0, Y1)
	LOOK_UP(Y6, Y2, Y3)

	// BX gets a bit for each place at which a byte and the next have a bit in common.
	VPAND     Y5, Y6, Y5
	VPCMPEQB  Y8, Y5, Y5
	VPMOVMSKB Y5, BX
	XORL      $-1, BX
	JNZ       found
	ADDQ      $32, DX
	JMP       round

found:
	BSFL BX, BX
	ADDQ BX, DX

done:
	VZEROUPPER
	MOVQ DX, ret+32(FP)
	RET
