package port

import (
	"slices"

	"golang.org/x/sys/unix"
)

const canSteer = true

type code = []unix.SockFilter

const (
	loadByte    = unix.BPF_LD | unix.BPF_B | unix.BPF_ABS
	loadHalf    = unix.BPF_LD | unix.BPF_H | unix.BPF_ABS
	loadWord    = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
	loadHalfAtX = unix.BPF_LD | unix.BPF_H | unix.BPF_IND
	loadNumber  = unix.BPF_LD | unix.BPF_IMM
	headerToX   = unix.BPF_LDX | unix.BPF_B | unix.BPF_MSH
	copyToX     = unix.BPF_MISC | unix.BPF_TAX
	copyFromX   = unix.BPF_MISC | unix.BPF_TXA
	jump        = unix.BPF_JMP | unix.BPF_JA
	ifEqual     = unix.BPF_JMP | unix.BPF_JEQ
	ifEqualsX   = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_X
	ifAtLeast   = unix.BPF_JMP | unix.BPF_JGE
	compute     = unix.BPF_ALU
	finishWith  = unix.BPF_RET
	finish      = unix.BPF_RET | unix.BPF_A

	// A reuseport program starts past the TCP header; these offsets reach elsewhere.
	ipHeader     = 1<<32 - 0x100000    // SKF_NET_OFF
	randomNumber = 1<<32 - 0x1000 + 56 // SKF_AD_OFF + SKF_AD_RANDOM
)

func attachProgram(socket int, r routing) error {
	var program code
	if len(r.aims) > 0 {
		program = ownSourcePort()
	}
	for _, a := range r.aims {
		program = append(program,
			unix.SockFilter{Code: ifEqual, K: uint32(a.from.Port()), Jf: 1},
			unix.SockFilter{Code: finishWith, K: uint32(a.index)})
	}
	choice := code{{Code: loadWord, K: randomNumber}}
	if r.sticky {
		choice = hashOfSource()
	}
	if len(r.canary) > 0 {
		ofCanary := slices.Concat(choice, r.lookUp(r.canary))
		program = slices.Concat(program, choice, scrambled(), code{
			{Code: compute | unix.BPF_MOD, K: 100},
			{Code: ifAtLeast, K: uint32(r.percent), Jf: 1},
			{Code: jump, K: uint32(len(ofCanary))},
		}, ofCanary)
	}
	return attachCode(socket, unix.SO_ATTACH_REUSEPORT_CBPF, slices.Concat(program, choice, r.lookUp(r.indexes)))
}

func attachCode(socket, option int, program code) error {
	compiled := &unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	return unix.SetsockoptSockFprog(socket, unix.SOL_SOCKET, option, compiled)
}

// byVersion branches on the packet, since an IPv6 socket also hears IPv4.
func byVersion(v4, v6 code) code {
	return slices.Concat(code{
		{Code: loadByte, K: ipHeader},
		{Code: compute | unix.BPF_RSH, K: 4},
		{Code: ifEqual, K: 4, Jf: uint8(len(v4) + 1)},
	}, v4, code{{Code: jump, K: uint32(len(v6))}}, v6)
}

// ownSourcePort loads the source port if the packet's source and destination addresses are equal.
// Otherwise it loads 0, so that an outside client on an aimed port is not aimed.
func ownSourcePort() code {
	fromItself := func(source, words uint32, loadPort code) code {
		then := slices.Concat(loadPort, code{{Code: jump, K: 1}})
		for i := range words {
			then = append(code{
				{Code: loadWord, K: ipHeader + source + 4*i},
				{Code: copyToX},
				{Code: loadWord, K: ipHeader + source + 4*(words+i)},
				{Code: ifEqualsX, Jf: uint8(len(then))},
			}, then...)
		}
		return append(then, unix.SockFilter{Code: loadNumber})
	}
	return byVersion(
		fromItself(12, 1, code{{Code: headerToX, K: ipHeader}, {Code: loadHalfAtX, K: ipHeader}}),
		fromItself(8, 4, code{{Code: loadHalf, K: ipHeader + 40}}))
}

// hashOfSource computes what hash does.
func hashOfSource() code {
	v6 := code{{Code: loadWord, K: ipHeader + 8}}
	for offset := uint32(12); offset < 24; offset += 4 {
		v6 = append(v6, code{
			{Code: copyToX},
			{Code: loadWord, K: ipHeader + offset},
			{Code: compute | unix.BPF_XOR | unix.BPF_X},
		}...)
	}
	return append(byVersion(code{{Code: loadWord, K: ipHeader + 12}}, v6), scrambled()...)
}

// scrambled computes what scramble does.
func scrambled() code {
	return code{{Code: compute | unix.BPF_MUL, K: hashFactor}, {Code: compute | unix.BPF_RSH, K: 16}}
}

// lookUp returns the index that [place] chooses for the value in register A. A random value needs only a remainder.
func (r routing) lookUp(indexes []int) code {
	if !r.sticky || len(indexes) > mostPlaces {
		return byRemainder(indexes)
	}
	program := code{{Code: copyToX}}
	for i := len(indexes) - 1; i > 0; i-- {
		test := placeTests()[i]
		program = append(program, code{
			{Code: copyFromX},
			{Code: compute | unix.BPF_MUL, K: test.factor},
			{Code: ifAtLeast, K: test.below, Jt: 1},
			{Code: finishWith, K: uint32(indexes[i])},
		}...)
	}
	return append(program, unix.SockFilter{Code: finishWith, K: uint32(indexes[0])})
}

// byRemainder returns indexes[A % len], with three instructions for each run of consecutive indexes.
func byRemainder(indexes []int) code {
	program := code{{Code: compute | unix.BPF_MOD, K: uint32(len(indexes))}}
	for i, index := range indexes {
		if i+1 == len(indexes) || indexes[i+1] != index+1 {
			program = append(program, code{
				{Code: ifAtLeast, K: uint32(i + 1), Jt: 2},
				{Code: compute | unix.BPF_ADD, K: uint32(index - i)},
				{Code: finish},
			}...)
		}
	}
	return append(program, unix.SockFilter{Code: finishWith})
}
