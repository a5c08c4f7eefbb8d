package spec

func isDigit(c byte) bool    { return '0' <= c && c <= '9' }
func isLetter(c byte) bool   { return 'a' <= c|0x20 && c|0x20 <= 'z' }
func isHexDigit(c byte) bool { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'f' }
func isWordByte(c byte) bool { return isLetter(c) || isDigit(c) || c == '_' }
func isNameByte(c byte) bool { return isWordByte(c) || c == '-' || c == '.' }
func isRefByte(c byte) bool  { return isNameByte(c) || c == '/' }

// skip returns the first index from i on whose byte is not in the class.
func skip(text string, i int, class func(byte) bool) int {
	for i < len(text) && class(text[i]) {
		i++
	}
	return i
}
