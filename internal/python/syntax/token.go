package syntax

type token uint8

const (
	tEOF token = iota
	tNewline
	tIndent
	tDedent
	tName
	tNumber
	tString
	tFString // only the prefix and the opening quote: the parser reads the rest
	tOp      // a binary or comparing operator, or "~"; scanner.op says which
	tAugAssign

	tLParen
	tRParen
	tLBrack
	tRBrack
	tLBrace
	tRBrace
	tComma
	tColon
	tSemi
	tDot
	tEllipsis
	tAssign
	tWalrus
	tArrow
	tBang

	tAnd
	tAs
	tAssert
	tAsync
	tAwait
	tBreak
	tClass
	tContinue
	tDef
	tDel
	tElif
	tElse
	tExcept
	tFalse
	tFinally
	tFor
	tFrom
	tGlobal
	tIf
	tImport
	tIn
	tIs
	tLambda
	tNone
	tNonlocal
	tNot
	tOr
	tPass
	tRaise
	tReturn
	tTrue
	tTry
	tWhile
	tWith
	tYield
)

// tokenText names the tokens that the parser can demand.
var tokenText = [tYield + 1]string{
	tEOF: "the end of the file", tNewline: "the end of the line",
	tIndent: "an indented block", tDedent: "the end of the block", tName: "a name",
	tLParen: "'('", tRParen: "')'", tRBrack: "']'", tRBrace: "'}'", tComma: "','", tColon: "':'",
	tElse: "'else'", tImport: "'import'", tIn: "'in'",
}

var punctuation = [256]token{
	'(': tLParen, ')': tRParen, '[': tLBrack, ']': tRBrack, '{': tLBrace, '}': tRBrace,
	',': tComma, ';': tSemi,
}

// keyword returns the token for a word. A switch is several times as fast as a map here.
func keyword(word string) token {
	switch word {
	case "and":
		return tAnd
	case "as":
		return tAs
	case "assert":
		return tAssert
	case "async":
		return tAsync
	case "await":
		return tAwait
	case "break":
		return tBreak
	case "class":
		return tClass
	case "continue":
		return tContinue
	case "def":
		return tDef
	case "del":
		return tDel
	case "elif":
		return tElif
	case "else":
		return tElse
	case "except":
		return tExcept
	case "False":
		return tFalse
	case "finally":
		return tFinally
	case "for":
		return tFor
	case "from":
		return tFrom
	case "global":
		return tGlobal
	case "if":
		return tIf
	case "import":
		return tImport
	case "in":
		return tIn
	case "is":
		return tIs
	case "lambda":
		return tLambda
	case "None":
		return tNone
	case "nonlocal":
		return tNonlocal
	case "not":
		return tNot
	case "or":
		return tOr
	case "pass":
		return tPass
	case "raise":
		return tRaise
	case "return":
		return tReturn
	case "True":
		return tTrue
	case "try":
		return tTry
	case "while":
		return tWhile
	case "with":
		return tWith
	case "yield":
		return tYield
	}
	return tName
}

// Classes of bytes.
const (
	cWord   = 1 << iota // continues an ASCII identifier
	cString             // interrupts the plain text of a string literal
)

var byteClass = func() (class [256]uint8) {
	for _, c := range []byte("_0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ") {
		class[c] = cWord
	}
	for _, c := range []byte("\"'\\\n\x00") {
		class[c] = cString
	}
	return class
}()

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
