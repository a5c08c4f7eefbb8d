package archive

import "encoding/binary"

// SourceStamps returns, by member, the start and the end of the bytes in which Python's bytecode notes
// what two equal builds do not share: the time of its source, or the digest and size of one that names a prefix.
func (p *Packed) SourceStamps() map[int][2]int64 {
	const timeSize, oldTimeField = 4, 4
	stamps := map[int][2]int64{}
	sources := p.Table.listPythonSources()
	for number, b := range p.Bytecode {
		if len(b.Header) != bytecodeHeaderSize || number < 1 || number > len(p.Table.Members) {
			continue
		}
		version := binary.LittleEndian.Uint16(b.Header)
		source := sources[sourceOf(p.Table.Path(number))]
		switch {
		case version < firstWithFlags || version >= firstOfPython2:
			stamps[number] = [2]int64{oldTimeField, oldTimeField + timeSize}
		case p.Plan[source] != nil:
			stamps[number] = [2]int64{timeField, bytecodeHeaderSize}
		case word(b.Header, flagsField) == byTime:
			stamps[number] = [2]int64{timeField, timeField + timeSize}
		}
	}
	return stamps
}
