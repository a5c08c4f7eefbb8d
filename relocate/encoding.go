package relocate

import (
	"encoding/binary"
	"net/url"
	"strings"
	"unicode/utf16"
)

// An Encoding says how a file spells a path.
type Encoding string

// The encodings.
const (
	Plain     Encoding = ""
	UTF16LE   Encoding = "utf-16le"
	UTF16BE   Encoding = "utf-16be"
	UTF32LE   Encoding = "utf-32le" // wchar_t, and Fortran's character(kind=4)
	UTF32BE   Encoding = "utf-32be"
	Backslash Encoding = "backslash" // each slash is written \/, as in JSON and for sed
	Percent   Encoding = "percent"   // as in the query of a URL
)

// plainIndex is the position of Plain in encodings.
const plainIndex = 0

var encodings = [...]Encoding{plainIndex: Plain, UTF16LE, UTF16BE, UTF32LE, UTF32BE, Backslash, Percent}

// percentSlash is a slash in the Percent encoding. All others keep the byte itself.
const percentSlash = "%2F"

// mostBytesPerCharacter is how much longer an encoding can make a path.
const mostBytesPerCharacter = 4

// unit returns the size of the encoding's code unit in bytes.
func (e Encoding) unit() int {
	switch e {
	case UTF16LE, UTF16BE:
		return 2
	case UTF32LE, UTF32BE:
		return 4
	default:
		return 1
	}
}

func (e Encoding) isBigEndian() bool { return e == UTF16BE || e == UTF32BE }

func (e Encoding) encode(text string) string {
	switch e {
	case Plain:
		return text
	case Backslash:
		return strings.ReplaceAll(text, "/", `\/`)
	case Percent:
		return strings.ReplaceAll(url.QueryEscape(text), "+", "%20")
	default:
		return e.encodeWide(text)
	}
}

func (e Encoding) encodeWide(text string) string {
	var order binary.AppendByteOrder = binary.LittleEndian
	if e.isBigEndian() {
		order = binary.BigEndian
	}
	var encoded []byte
	if e.unit() == 2 {
		for _, unit := range utf16.Encode([]rune(text)) {
			encoded = order.AppendUint16(encoded, unit)
		}
		return string(encoded)
	}
	for _, character := range text {
		encoded = order.AppendUint32(encoded, uint32(character))
	}
	return string(encoded)
}

// narrow turns the bytes next to a match into plain text, well enough to tell whether a name goes on there.
func (e Encoding) narrow(data []byte) []byte {
	if e == Percent {
		return []byte(strings.ReplaceAll(string(data), percentSlash, "/"))
	}
	unit := e.unit()
	if unit == 1 {
		return data
	}
	lowByte := 0
	if e.isBigEndian() {
		lowByte = unit - 1
	}
	var text []byte
	for ; len(data) >= unit; data = data[unit:] {
		text = append(text, data[lowByte])
	}
	return text
}

// pad puts slashes in front of an encoded path until it has the given length.
func (e Encoding) pad(path string, length int) string {
	slash := e.encode("/")
	missing := length - len(path)
	return strings.Repeat("/", missing%len(slash)) + strings.Repeat(slash, missing/len(slash)) + path
}
