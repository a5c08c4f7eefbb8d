package gunzip

import (
	"encoding/binary"
	"math/bits"
)

// The blocks of a member are as RFC 1951 specifies them.

const (
	longestCode  = 15
	symbolBits   = 11 // of input that the first look-up of a literal or length takes
	distanceBits = 8
	tableSize    = 1 << 13 // a first level, and a second one of 16 entries for each of 288 symbols
)

// An entry says what the next bits of input stand for. Its low byte is how many
// they are, and the next four bits how many of them are the code, not an addend.
// The upper half is a literal, the base of a length or a distance, or where a second level starts.
type entry = uint32

const (
	isLiteral entry = 1 << (12 + iota)
	isBase
	isLink
	isEnd
)

// A table has the zero entry for a code that the block may not use.
type table [tableSize]entry

func symbolEntry(symbol int) entry {
	switch n := entry(symbol - 257); {
	case symbol < 256:
		return isLiteral | entry(symbol)<<16
	case symbol == 256:
		return isEnd
	case n < 8:
		return isBase | (3+n)<<16
	case n < 28:
		extra := n/4 - 1
		return isBase | (3+(4+n%4)<<extra)<<16 | extra
	case n == 28:
		return isBase | 258<<16
	}
	return 0
}

func distanceEntry(symbol int) entry {
	switch n := entry(symbol); {
	case n < 4:
		return isBase | (1+n)<<16
	case n < 30:
		extra := n/2 - 1
		return isBase | (1+(2+n%2)<<extra)<<16 | extra
	}
	return 0
}

// build fills the table from the length of each symbol's code. It reports false if there are too many short ones.
func (t *table) build(lengths []byte, firstBits uint, entryOf func(symbol int) entry) bool {
	var next [longestCode + 2]uint
	longest := firstBits
	for _, length := range lengths {
		next[length+1]++
		longest = max(longest, uint(length))
	}
	next[1] = 0
	for length := 1; length <= longestCode; length++ {
		if next[length+1] = (next[length] + next[length+1]) << 1; next[length+1] > 2<<length {
			return false
		}
	}
	free := uint(1) << firstBits
	clear(t[:free])
	for symbol, length := range lengths {
		if length == 0 {
			continue
		}
		width := uint(length)
		code := uint(bits.Reverse16(uint16(next[length])) >> (16 - width))
		next[length]++
		level := t[:1<<firstBits]
		if width > firstBits {
			link, size := &level[code&(1<<firstBits-1)], uint(1)<<(longest-firstBits)
			if *link == 0 {
				*link = isLink | entry(free)<<16 | entry(longest-firstBits)<<8 | entry(firstBits)
				clear(t[free:][:size])
				free += size
			}
			level, code, width = t[*link>>16:][:size], code>>firstBits, width-firstBits
		}
		e := entryOf(symbol) + entry(width)<<8 + entry(width)
		for ; code < uint(len(level)); code += 1 << width {
			level[code] = e
		}
	}
	return true
}

func (r *Reader) blockHeader() error {
	if r.lastBlock {
		return r.memberTrailer()
	}
	r.lastBlock = r.take(1) == 1
	var lengths [288 + 32]byte
	symbols, distances := 288, 32
	switch r.take(2) {
	case 0:
		header := r.takeBytes(4)
		size := binary.LittleEndian.Uint16(header)
		if r.stored, r.step = int(size), r.storedBlock; size != ^binary.LittleEndian.Uint16(header[2:]) {
			return errCorrupt
		}
		return nil
	case 1:
		from := 0
		for _, run := range []struct {
			to     int
			length byte
		}{{144, 8}, {256, 9}, {280, 7}, {288, 8}, {288 + 32, 5}} {
			for ; from < run.to; from++ {
				lengths[from] = run.length
			}
		}
	case 2:
		symbols, distances = 257+r.take(5), 1+r.take(5)
		if !r.readLengths(lengths[:symbols+distances]) {
			return errCorrupt
		}
	default:
		return errCorrupt
	}
	if !r.symbols.build(lengths[:symbols], symbolBits, symbolEntry) || !r.distances.build(lengths[symbols:][:distances], distanceBits, distanceEntry) {
		return errCorrupt
	}
	r.step = r.codedBlock
	return nil
}

func (r *Reader) readLengths(lengths []byte) bool {
	const codeBits = 7
	var own [19]byte
	for _, symbol := range []int{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}[:4+r.take(4)] {
		own[symbol] = byte(r.take(3))
	}
	if !r.symbols.build(own[:], codeBits, symbolEntry) {
		return false
	}
	for at := 0; at < len(lengths); {
		r.refill()
		e := r.symbols[r.bits&(1<<codeBits-1)]
		r.take(uint(byte(e)))
		length, count := byte(e>>16), 1
		switch {
		case e == 0, length == 16 && at == 0:
			return false
		case length == 16:
			length, count = lengths[at-1], 3+r.take(2)
		case length == 17:
			length, count = 0, 3+r.take(3)
		case length == 18:
			length, count = 0, 11+r.take(7)
		}
		if count > len(lengths)-at {
			return false
		}
		for range count {
			lengths[at] = length
			at++
		}
	}
	return true
}

func (r *Reader) storedBlock() error {
	// Taking one byte more than there is shows that the stream is cut short.
	count := min(r.stored, max(1, r.inEnd-r.inAt), windowSize+outputSize-r.outEnd)
	r.outEnd += copy(r.out[r.outEnd:], r.takeBytes(count))
	if r.stored -= count; r.stored == 0 {
		r.step = r.blockHeader
	}
	return nil
}

// codedBlock decodes until the block ends, the output is full or the input runs low.
// It is all of the package's time, so it keeps its state in variables and calls nothing.
func (r *Reader) codedBlock() (err error) {
	const word = 8
	inLimit := r.inEnd - word
	if r.drained {
		inLimit = r.inEnd + word
	}
	buffer, count, inAt, at := r.bits, r.bitCount, r.inAt, r.outEnd
	for inAt <= inLimit && at < windowSize+outputSize {
		// 56 bits hold three literals, or a length and a distance.
		buffer |= binary.LittleEndian.Uint64(r.in[inAt:inAt+word]) << (count & 63)
		inAt += int((63 - count) >> 3)
		count |= 56
		e := r.symbols[buffer&(1<<symbolBits-1)]
		if e&isLiteral != 0 {
			literals := r.out[at : at+3]
			literals[0], at, buffer, count = byte(e>>16), at+1, buffer>>(e&63), count-uint(e&63)
			if e = r.symbols[buffer&(1<<symbolBits-1)]; e&isLiteral != 0 {
				literals[1], at, buffer, count = byte(e>>16), at+1, buffer>>(e&63), count-uint(e&63)
				if e = r.symbols[buffer&(1<<symbolBits-1)]; e&isLiteral != 0 {
					literals[2], at, buffer, count = byte(e>>16), at+1, buffer>>(e&63), count-uint(e&63)
				}
			}
			continue
		}
		if e&isBase == 0 {
			if e&isLink != 0 {
				buffer, count = buffer>>symbolBits, count-symbolBits
				e = r.symbols[(e>>16+entry(buffer)&(1<<(e>>8&15)-1))%tableSize]
			}
			if e&isBase == 0 {
				buffer, count = buffer>>(e&63), count-uint(e&63)
				if e&isLiteral != 0 {
					r.out[at] = byte(e >> 16)
					at++
					continue
				}
				if r.step = r.blockHeader; e&isEnd == 0 {
					err = errCorrupt
				}
				break
			}
		}
		length := int(e>>16) + int(buffer&(1<<(e&63)-1)>>(e>>8&15))
		buffer, count = buffer>>(e&63), count-uint(e&63)

		if e = r.distances[buffer&(1<<distanceBits-1)]; e&isLink != 0 {
			buffer, count = buffer>>distanceBits, count-distanceBits
			e = r.distances[(e>>16+entry(buffer)&(1<<(e>>8&15)-1))%tableSize]
		}
		distance := int(e>>16) + int(buffer&(1<<(e&63)-1)>>(e>>8&15))
		buffer, count = buffer>>(e&63), count-uint(e&63)
		if e&isBase == 0 || distance > at {
			err = errCorrupt
			break
		}

		// Whole words are copied, and what they write past the match is written again later.
		end := at + length
		switch {
		case distance >= 2*word:
			for ; at < end; at += 2 * word {
				*(*[2 * word]byte)(r.out[at : at+2*word]) = *(*[2 * word]byte)(r.out[at-distance : at-distance+2*word])
			}
		case distance == 1:
			for run := uint64(r.out[at-1]) * 0x0101010101010101; at < end; at += word {
				binary.LittleEndian.PutUint64(r.out[at:at+word], run)
			}
		default:
			for stride := min(distance, word); at < end; at += stride {
				binary.LittleEndian.PutUint64(r.out[at:at+word], binary.LittleEndian.Uint64(r.out[at-distance:at-distance+word]))
			}
		}
		at = end
	}
	r.bits, r.bitCount, r.inAt, r.outEnd = buffer, count, inAt, at
	return err
}
