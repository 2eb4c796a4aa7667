package asm

// Op is a mnemonic. Parse knows more of them than have a constant.
type Op uint8

// The mnemonics. LABEL binds its operand and has no encoding. The letter that ends MOVZXB and its kin is the
// size of the source. With the size Quad, CDQ is CQO and VMOVD is VMOVQ.
const (
	LABEL Op = iota
	J
	JMP
	CALL
	RET
	SET
	CMOV
	MOV
	MOVZXB
	MOVZXW
	MOVSXB
	MOVSXW
	MOVSXD
	LEA
	ADD
	OR
	AND
	SUB
	XOR
	CMP
	TEST
	IMUL
	NOT
	NEG
	MUL
	DIV
	IDIV
	CDQ
	BSWAP
	ROL
	ROR
	SHL
	SHR
	SAR
	ANDN
	RORX
	SHLX
	SHRX
	SARX
	VMOVD
	VMOVSS
	VMOVSD
	VMOVUPS
	VXORPS
	VUCOMISS
	VUCOMISD
	VCMPSS
	VCMPSD
	VBLENDVPS
	VPBROADCASTB
	VPBROADCASTD
	VPSHUFB
	VSHUFPS
	VPOR
)

func (o Op) conditional() bool { return o == J || o == SET || o == CMOV }

type row struct {
	name  string
	forms []form
}

// form is one encoding. The first whose operands fit is used. A letter stands for each operand, a capital one
// for a vector register:
//
//	r R  a register in ModRM.reg        v V  a register in VEX.vvvv
//	m M  a register or memory in r/m    e E  a register in r/m
//	n    a byte register or memory      a    memory
//	o    a register in the opcode       S    a register in the immediate
//	b u  a signed or an unsigned byte   d    an immediate of the operand size, at most 32 bits
//	c    CL
type form struct {
	operands string
	code     code
	// digit fills ModRM.reg when no operand does.
	digit uint8
}

// code is an opcode byte with the escape and the prefix that it needs, each numbered as in a VEX prefix.
type code uint16

const (
	escapeShift, prefixShift = 8, 10

	x0f, x0f38, x0f3a code = 1 << escapeShift, 2 << escapeShift, 3 << escapeShift
	p66, pf3, pf2     code = 1 << prefixShift, 2 << prefixShift, 3 << prefixShift
	vex               code = 1 << 12
)

func (c code) escape() byte { return byte(c >> escapeShift & 3) }
func (c code) prefix() byte { return byte(c >> prefixShift & 3) }

var table = [...]row{
	LABEL:        {"label", []form{}},
	J:            {"j", []form{}},
	JMP:          {"jmp", []form{{"m", 0xff, 4}}},
	CALL:         {"call", []form{{"m", 0xff, 2}}},
	RET:          {"ret", []form{{"", 0xc3, 0}}},
	SET:          {"set", []form{{"n", x0f | 0x90, 0}}},
	CMOV:         {"cmov", []form{{"rm", x0f | 0x40, 0}}},
	MOV:          {"mov", []form{{"rm", 0x8b, 0}, {"mr", 0x89, 0}, {"od", 0xb8, 0}, {"md", 0xc7, 0}}},
	MOVZXB:       {"movzxb", []form{{"rn", x0f | 0xb6, 0}}},
	MOVZXW:       {"movzxw", []form{{"rm", x0f | 0xb7, 0}}},
	MOVSXB:       {"movsxb", []form{{"rn", x0f | 0xbe, 0}}},
	MOVSXW:       {"movsxw", []form{{"rm", x0f | 0xbf, 0}}},
	MOVSXD:       {"movsxd", []form{{"rm", 0x63, 0}}},
	LEA:          {"lea", []form{{"ra", 0x8d, 0}}},
	ADD:          {"add", []form{{"rm", 0x03, 0}, {"mr", 0x01, 0}, {"mb", 0x83, 0}, {"md", 0x81, 0}}},
	OR:           {"or", []form{{"rm", 0x0b, 0}, {"mr", 0x09, 0}, {"mb", 0x83, 1}, {"md", 0x81, 1}}},
	AND:          {"and", []form{{"rm", 0x23, 0}, {"mr", 0x21, 0}, {"mb", 0x83, 4}, {"md", 0x81, 4}}},
	SUB:          {"sub", []form{{"rm", 0x2b, 0}, {"mr", 0x29, 0}, {"mb", 0x83, 5}, {"md", 0x81, 5}}},
	XOR:          {"xor", []form{{"rm", 0x33, 0}, {"mr", 0x31, 0}, {"mb", 0x83, 6}, {"md", 0x81, 6}}},
	CMP:          {"cmp", []form{{"rm", 0x3b, 0}, {"mr", 0x39, 0}, {"mb", 0x83, 7}, {"md", 0x81, 7}}},
	TEST:         {"test", []form{{"mr", 0x85, 0}, {"md", 0xf7, 0}}},
	IMUL:         {"imul", []form{{"rm", x0f | 0xaf, 0}, {"rmb", 0x6b, 0}, {"rmd", 0x69, 0}, {"m", 0xf7, 5}}},
	NOT:          {"not", []form{{"m", 0xf7, 2}}},
	NEG:          {"neg", []form{{"m", 0xf7, 3}}},
	MUL:          {"mul", []form{{"m", 0xf7, 4}}},
	DIV:          {"div", []form{{"m", 0xf7, 6}}},
	IDIV:         {"idiv", []form{{"m", 0xf7, 7}}},
	CDQ:          {"cdq", []form{{"", 0x99, 0}}},
	BSWAP:        {"bswap", []form{{"o", x0f | 0xc8, 0}}},
	ROL:          {"rol", []form{{"mu", 0xc1, 0}, {"mc", 0xd3, 0}}},
	ROR:          {"ror", []form{{"mu", 0xc1, 1}, {"mc", 0xd3, 1}}},
	SHL:          {"shl", []form{{"mu", 0xc1, 4}, {"mc", 0xd3, 4}}},
	SHR:          {"shr", []form{{"mu", 0xc1, 5}, {"mc", 0xd3, 5}}},
	SAR:          {"sar", []form{{"mu", 0xc1, 7}, {"mc", 0xd3, 7}}},
	ANDN:         {"andn", []form{{"rvm", vex | x0f38 | 0xf2, 0}}},
	RORX:         {"rorx", []form{{"rmu", vex | pf2 | x0f3a | 0xf0, 0}}},
	SHLX:         {"shlx", []form{{"rmv", vex | p66 | x0f38 | 0xf7, 0}}},
	SHRX:         {"shrx", []form{{"rmv", vex | pf2 | x0f38 | 0xf7, 0}}},
	SARX:         {"sarx", []form{{"rmv", vex | pf3 | x0f38 | 0xf7, 0}}},
	VMOVD:        {"vmovd", []form{{"Rm", vex | p66 | x0f | 0x6e, 0}, {"mR", vex | p66 | x0f | 0x7e, 0}}},
	VMOVSS:       {"vmovss", []form{{"Ra", vex | pf3 | x0f | 0x10, 0}, {"aR", vex | pf3 | x0f | 0x11, 0}}},
	VMOVSD:       {"vmovsd", []form{{"Ra", vex | pf2 | x0f | 0x10, 0}, {"aR", vex | pf2 | x0f | 0x11, 0}}},
	VMOVUPS:      {"vmovups", []form{{"RM", vex | x0f | 0x10, 0}, {"MR", vex | x0f | 0x11, 0}}},
	VXORPS:       {"vxorps", []form{{"RVM", vex | x0f | 0x57, 0}}},
	VUCOMISS:     {"vucomiss", []form{{"RM", vex | x0f | 0x2e, 0}}},
	VUCOMISD:     {"vucomisd", []form{{"RM", vex | p66 | x0f | 0x2e, 0}}},
	VCMPSS:       {"vcmpss", []form{{"RVMu", vex | pf3 | x0f | 0xc2, 0}}},
	VCMPSD:       {"vcmpsd", []form{{"RVMu", vex | pf2 | x0f | 0xc2, 0}}},
	VBLENDVPS:    {"vblendvps", []form{{"RVMS", vex | p66 | x0f3a | 0x4a, 0}}},
	VPBROADCASTB: {"vpbroadcastb", []form{{"RM", vex | p66 | x0f38 | 0x78, 0}}},
	VPBROADCASTD: {"vpbroadcastd", []form{{"RM", vex | p66 | x0f38 | 0x58, 0}}},
	VPSHUFB:      {"vpshufb", []form{{"RVM", vex | p66 | x0f38, 0}}}, // opcode 0
	VSHUFPS:      {"vshufps", []form{{"RVMu", vex | x0f | 0xc6, 0}}},
	VPOR:         {"vpor", []form{{"RVM", vex | p66 | x0f | 0xeb, 0}}},

	// The rest are reached by name.
	{"popcnt", []form{{"rm", pf3 | x0f | 0xb8, 0}}},
	{"tzcnt", []form{{"rm", pf3 | x0f | 0xbc, 0}}},
	{"lzcnt", []form{{"rm", pf3 | x0f | 0xbd, 0}}},
	{"btc", []form{{"mu", x0f | 0xba, 7}}},
	{"wrgsbase", []form{{"e", pf3 | x0f | 0xae, 3}}},
	{"vzeroupper", []form{{"", vex | x0f | 0x77, 0}}},

	{"vsqrtss", []form{{"RVM", vex | pf3 | x0f | 0x51, 0}}},
	{"vsqrtsd", []form{{"RVM", vex | pf2 | x0f | 0x51, 0}}},
	{"vsqrtps", []form{{"RM", vex | x0f | 0x51, 0}}},
	{"vsqrtpd", []form{{"RM", vex | p66 | x0f | 0x51, 0}}},
	{"vaddss", []form{{"RVM", vex | pf3 | x0f | 0x58, 0}}},
	{"vaddsd", []form{{"RVM", vex | pf2 | x0f | 0x58, 0}}},
	{"vaddps", []form{{"RVM", vex | x0f | 0x58, 0}}},
	{"vaddpd", []form{{"RVM", vex | p66 | x0f | 0x58, 0}}},
	{"vmulss", []form{{"RVM", vex | pf3 | x0f | 0x59, 0}}},
	{"vmulsd", []form{{"RVM", vex | pf2 | x0f | 0x59, 0}}},
	{"vmulps", []form{{"RVM", vex | x0f | 0x59, 0}}},
	{"vmulpd", []form{{"RVM", vex | p66 | x0f | 0x59, 0}}},
	{"vsubss", []form{{"RVM", vex | pf3 | x0f | 0x5c, 0}}},
	{"vsubsd", []form{{"RVM", vex | pf2 | x0f | 0x5c, 0}}},
	{"vsubps", []form{{"RVM", vex | x0f | 0x5c, 0}}},
	{"vsubpd", []form{{"RVM", vex | p66 | x0f | 0x5c, 0}}},
	{"vminss", []form{{"RVM", vex | pf3 | x0f | 0x5d, 0}}},
	{"vminsd", []form{{"RVM", vex | pf2 | x0f | 0x5d, 0}}},
	{"vminps", []form{{"RVM", vex | x0f | 0x5d, 0}}},
	{"vminpd", []form{{"RVM", vex | p66 | x0f | 0x5d, 0}}},
	{"vdivss", []form{{"RVM", vex | pf3 | x0f | 0x5e, 0}}},
	{"vdivsd", []form{{"RVM", vex | pf2 | x0f | 0x5e, 0}}},
	{"vdivps", []form{{"RVM", vex | x0f | 0x5e, 0}}},
	{"vdivpd", []form{{"RVM", vex | p66 | x0f | 0x5e, 0}}},
	{"vmaxss", []form{{"RVM", vex | pf3 | x0f | 0x5f, 0}}},
	{"vmaxsd", []form{{"RVM", vex | pf2 | x0f | 0x5f, 0}}},
	{"vmaxps", []form{{"RVM", vex | x0f | 0x5f, 0}}},
	{"vmaxpd", []form{{"RVM", vex | p66 | x0f | 0x5f, 0}}},
	{"vandps", []form{{"RVM", vex | x0f | 0x54, 0}}},
	{"vandnps", []form{{"RVM", vex | x0f | 0x55, 0}}},
	{"vorps", []form{{"RVM", vex | x0f | 0x56, 0}}},
	{"vunpcklps", []form{{"RVM", vex | x0f | 0x14, 0}}},
	{"vcmpps", []form{{"RVMu", vex | x0f | 0xc2, 0}}},
	{"vcmppd", []form{{"RVMu", vex | p66 | x0f | 0xc2, 0}}},
	{"vroundps", []form{{"RMu", vex | p66 | x0f3a | 0x08, 0}}},
	{"vroundpd", []form{{"RMu", vex | p66 | x0f3a | 0x09, 0}}},
	{"vroundss", []form{{"RVMu", vex | p66 | x0f3a | 0x0a, 0}}},
	{"vroundsd", []form{{"RVMu", vex | p66 | x0f3a | 0x0b, 0}}},
	{"vcvtsi2ss", []form{{"RVm", vex | pf3 | x0f | 0x2a, 0}}},
	{"vcvttss2si", []form{{"rM", vex | pf3 | x0f | 0x2c, 0}}},
	{"vcvtsi2sd", []form{{"RVm", vex | pf2 | x0f | 0x2a, 0}}},
	{"vcvttsd2si", []form{{"rM", vex | pf2 | x0f | 0x2c, 0}}},
	{"vcvtss2sd", []form{{"RVM", vex | pf3 | x0f | 0x5a, 0}}},
	{"vcvtsd2ss", []form{{"RVM", vex | pf2 | x0f | 0x5a, 0}}},
	{"vcvtps2pd", []form{{"RM", vex | x0f | 0x5a, 0}}},
	{"vcvtpd2ps", []form{{"RM", vex | p66 | x0f | 0x5a, 0}}},
	{"vcvtdq2ps", []form{{"RM", vex | x0f | 0x5b, 0}}},
	{"vcvttps2dq", []form{{"RM", vex | pf3 | x0f | 0x5b, 0}}},
	{"vcvtdq2pd", []form{{"RM", vex | pf3 | x0f | 0xe6, 0}}},
	{"vcvttpd2dq", []form{{"RM", vex | p66 | x0f | 0xe6, 0}}},
	{"vmovmskps", []form{{"rE", vex | x0f | 0x50, 0}}},
	{"vmovmskpd", []form{{"rE", vex | p66 | x0f | 0x50, 0}}},
	{"vpmovmskb", []form{{"rE", vex | p66 | x0f | 0xd7, 0}}},
	{"vblendvpd", []form{{"RVMS", vex | p66 | x0f3a | 0x4b, 0}}},
	{"vinsertps", []form{{"RVMu", vex | p66 | x0f3a | 0x21, 0}}},
	{"vshufpd", []form{{"RVMu", vex | p66 | x0f | 0xc6, 0}}},

	{"vpaddb", []form{{"RVM", vex | p66 | x0f | 0xfc, 0}}},
	{"vpaddw", []form{{"RVM", vex | p66 | x0f | 0xfd, 0}}},
	{"vpaddd", []form{{"RVM", vex | p66 | x0f | 0xfe, 0}}},
	{"vpaddq", []form{{"RVM", vex | p66 | x0f | 0xd4, 0}}},
	{"vpsubb", []form{{"RVM", vex | p66 | x0f | 0xf8, 0}}},
	{"vpsubw", []form{{"RVM", vex | p66 | x0f | 0xf9, 0}}},
	{"vpsubd", []form{{"RVM", vex | p66 | x0f | 0xfa, 0}}},
	{"vpsubq", []form{{"RVM", vex | p66 | x0f | 0xfb, 0}}},
	{"vpaddsb", []form{{"RVM", vex | p66 | x0f | 0xec, 0}}},
	{"vpaddsw", []form{{"RVM", vex | p66 | x0f | 0xed, 0}}},
	{"vpaddusb", []form{{"RVM", vex | p66 | x0f | 0xdc, 0}}},
	{"vpaddusw", []form{{"RVM", vex | p66 | x0f | 0xdd, 0}}},
	{"vpsubsb", []form{{"RVM", vex | p66 | x0f | 0xe8, 0}}},
	{"vpsubsw", []form{{"RVM", vex | p66 | x0f | 0xe9, 0}}},
	{"vpsubusb", []form{{"RVM", vex | p66 | x0f | 0xd8, 0}}},
	{"vpsubusw", []form{{"RVM", vex | p66 | x0f | 0xd9, 0}}},
	{"vpand", []form{{"RVM", vex | p66 | x0f | 0xdb, 0}}},
	{"vpandn", []form{{"RVM", vex | p66 | x0f | 0xdf, 0}}},
	{"vpxor", []form{{"RVM", vex | p66 | x0f | 0xef, 0}}},
	{"vpavgb", []form{{"RVM", vex | p66 | x0f | 0xe0, 0}}},
	{"vpavgw", []form{{"RVM", vex | p66 | x0f | 0xe3, 0}}},
	{"vpcmpeqb", []form{{"RVM", vex | p66 | x0f | 0x74, 0}}},
	{"vpcmpeqw", []form{{"RVM", vex | p66 | x0f | 0x75, 0}}},
	{"vpcmpeqd", []form{{"RVM", vex | p66 | x0f | 0x76, 0}}},
	{"vpcmpgtb", []form{{"RVM", vex | p66 | x0f | 0x64, 0}}},
	{"vpcmpgtw", []form{{"RVM", vex | p66 | x0f | 0x65, 0}}},
	{"vpcmpgtd", []form{{"RVM", vex | p66 | x0f | 0x66, 0}}},
	{"vpminub", []form{{"RVM", vex | p66 | x0f | 0xda, 0}}},
	{"vpmaxub", []form{{"RVM", vex | p66 | x0f | 0xde, 0}}},
	{"vpminsw", []form{{"RVM", vex | p66 | x0f | 0xea, 0}}},
	{"vpmaxsw", []form{{"RVM", vex | p66 | x0f | 0xee, 0}}},
	{"vpmullw", []form{{"RVM", vex | p66 | x0f | 0xd5, 0}}},
	{"vpmuludq", []form{{"RVM", vex | p66 | x0f | 0xf4, 0}}},
	{"vpmaddwd", []form{{"RVM", vex | p66 | x0f | 0xf5, 0}}},
	{"vpacksswb", []form{{"RVM", vex | p66 | x0f | 0x63, 0}}},
	{"vpackuswb", []form{{"RVM", vex | p66 | x0f | 0x67, 0}}},
	{"vpackssdw", []form{{"RVM", vex | p66 | x0f | 0x6b, 0}}},
	{"vpunpcklbw", []form{{"RVM", vex | p66 | x0f | 0x60, 0}}},
	{"vpunpckhbw", []form{{"RVM", vex | p66 | x0f | 0x68, 0}}},
	{"vpunpcklwd", []form{{"RVM", vex | p66 | x0f | 0x61, 0}}},
	{"vpunpckhwd", []form{{"RVM", vex | p66 | x0f | 0x69, 0}}},
	{"vpunpckldq", []form{{"RVM", vex | p66 | x0f | 0x62, 0}}},
	{"vpunpckhdq", []form{{"RVM", vex | p66 | x0f | 0x6a, 0}}},
	{"vpunpckhqdq", []form{{"RVM", vex | p66 | x0f | 0x6d, 0}}},
	{"vpmulhw", []form{{"RVM", vex | p66 | x0f | 0xe5, 0}}},
	{"vpmulhuw", []form{{"RVM", vex | p66 | x0f | 0xe4, 0}}},
	{"vpmaddubsw", []form{{"RVM", vex | p66 | x0f38 | 0x04, 0}}},
	{"vpmulhrsw", []form{{"RVM", vex | p66 | x0f38 | 0x0b, 0}}},
	{"vpmuldq", []form{{"RVM", vex | p66 | x0f38 | 0x28, 0}}},
	{"vpcmpeqq", []form{{"RVM", vex | p66 | x0f38 | 0x29, 0}}},
	{"vpackusdw", []form{{"RVM", vex | p66 | x0f38 | 0x2b, 0}}},
	{"vpcmpgtq", []form{{"RVM", vex | p66 | x0f38 | 0x37, 0}}},
	{"vpminsb", []form{{"RVM", vex | p66 | x0f38 | 0x38, 0}}},
	{"vpminsd", []form{{"RVM", vex | p66 | x0f38 | 0x39, 0}}},
	{"vpminuw", []form{{"RVM", vex | p66 | x0f38 | 0x3a, 0}}},
	{"vpminud", []form{{"RVM", vex | p66 | x0f38 | 0x3b, 0}}},
	{"vpmaxsb", []form{{"RVM", vex | p66 | x0f38 | 0x3c, 0}}},
	{"vpmaxsd", []form{{"RVM", vex | p66 | x0f38 | 0x3d, 0}}},
	{"vpmaxuw", []form{{"RVM", vex | p66 | x0f38 | 0x3e, 0}}},
	{"vpmaxud", []form{{"RVM", vex | p66 | x0f38 | 0x3f, 0}}},
	{"vpmulld", []form{{"RVM", vex | p66 | x0f38 | 0x40, 0}}},
	{"vptest", []form{{"RM", vex | p66 | x0f38 | 0x17, 0}}},
	{"vpabsb", []form{{"RM", vex | p66 | x0f38 | 0x1c, 0}}},
	{"vpabsw", []form{{"RM", vex | p66 | x0f38 | 0x1d, 0}}},
	{"vpabsd", []form{{"RM", vex | p66 | x0f38 | 0x1e, 0}}},
	{"vpmovsxbw", []form{{"RM", vex | p66 | x0f38 | 0x20, 0}}},
	{"vpmovsxwd", []form{{"RM", vex | p66 | x0f38 | 0x23, 0}}},
	{"vpmovsxdq", []form{{"RM", vex | p66 | x0f38 | 0x25, 0}}},
	{"vpmovzxbw", []form{{"RM", vex | p66 | x0f38 | 0x30, 0}}},
	{"vpmovzxwd", []form{{"RM", vex | p66 | x0f38 | 0x33, 0}}},
	{"vpmovzxdq", []form{{"RM", vex | p66 | x0f38 | 0x35, 0}}},
	{"vpbroadcastq", []form{{"RM", vex | p66 | x0f38 | 0x59, 0}}},
	{"vpbroadcastw", []form{{"RM", vex | p66 | x0f38 | 0x79, 0}}},
	{"vpsrlw", []form{{"RVM", vex | p66 | x0f | 0xd1, 0}, {"VEu", vex | p66 | x0f | 0x71, 2}}},
	{"vpsraw", []form{{"RVM", vex | p66 | x0f | 0xe1, 0}, {"VEu", vex | p66 | x0f | 0x71, 4}}},
	{"vpsllw", []form{{"RVM", vex | p66 | x0f | 0xf1, 0}, {"VEu", vex | p66 | x0f | 0x71, 6}}},
	{"vpsrld", []form{{"RVM", vex | p66 | x0f | 0xd2, 0}, {"VEu", vex | p66 | x0f | 0x72, 2}}},
	{"vpsrad", []form{{"RVM", vex | p66 | x0f | 0xe2, 0}, {"VEu", vex | p66 | x0f | 0x72, 4}}},
	{"vpslld", []form{{"RVM", vex | p66 | x0f | 0xf2, 0}, {"VEu", vex | p66 | x0f | 0x72, 6}}},
	{"vpsrlq", []form{{"RVM", vex | p66 | x0f | 0xd3, 0}, {"VEu", vex | p66 | x0f | 0x73, 2}}},
	{"vpsllq", []form{{"RVM", vex | p66 | x0f | 0xf3, 0}, {"VEu", vex | p66 | x0f | 0x73, 6}}},
	{"vpshufd", []form{{"RMu", vex | p66 | x0f | 0x70, 0}}},
	{"vpextrb", []form{{"mRu", vex | p66 | x0f3a | 0x14, 0}}},
	{"vpextrw", []form{{"mRu", vex | p66 | x0f3a | 0x15, 0}}},
	{"vpextrd", []form{{"mRu", vex | p66 | x0f3a | 0x16, 0}}},
	{"vpinsrb", []form{{"RVmu", vex | p66 | x0f3a | 0x20, 0}}},
	{"vpinsrd", []form{{"RVmu", vex | p66 | x0f3a | 0x22, 0}}},
	{"vpinsrw", []form{{"RVmu", vex | p66 | x0f | 0xc4, 0}}},
}
