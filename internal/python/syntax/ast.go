// Package syntax parses Python 3 source into an abstract syntax tree.
//
// The tree follows the shape of Python's own ast module. Nothing may change a
// tree once Parse has returned it, so any number of goroutines can share one.
// Names and most strings in a tree are substrings of one copy of the source.
package syntax

import "math/big"

// Pos is a line and a byte column, both counted from 1, packed into one word.
// Columns past 1023 are recorded as 1023.
type Pos uint32

const (
	colBits = 10
	maxCol  = 1<<colBits - 1
)

// Line returns the line number.
func (p Pos) Line() int { return int(p >> colBits) }

// Col returns the column number.
func (p Pos) Col() int { return int(p & maxCol) }

// Start returns p. Every node embeds a Pos and so implements Node.
func (p Pos) Start() Pos { return p }

// Node is any part of a tree.
type Node interface {
	// Start returns where the node's first token begins.
	Start() Pos
}

// Stmt is a statement.
type Stmt interface {
	Node
	stmt()
}

// Expr is an expression.
type Expr interface {
	Node
	expr()
}

// Module is a parsed file.
type Module struct {
	Pos
	Filename string
	Body     []Stmt
}

// Statements.
type (
	// ExprStmt is an expression evaluated for its effect, or a docstring.
	ExprStmt struct {
		Pos
		Value Expr
	}

	// Assign is Targets[0] = Targets[1] = ... = Value. A target is a *Name,
	// *Attribute, *Subscript, or a *Tuple or *List of targets, of which one
	// may be *Starred.
	Assign struct {
		Pos
		Targets []Expr
		Value   Expr
	}

	// AugAssign is Target Op= Value.
	AugAssign struct {
		Pos
		Op     Op
		Target Expr
		Value  Expr
	}

	// AnnAssign is Target: Annotation = Value. Value may be nil.
	AnnAssign struct {
		Pos
		Target     Expr
		Annotation Expr
		Value      Expr
	}

	// FuncDef is a def statement. Its position is that of the def keyword.
	FuncDef struct {
		Pos
		IsGenerator bool // the body holds a yield of its own
		Name        string
		Params      Params
		Returns     Expr // annotation, or nil
		Decorators  []Expr
		Body        []Stmt
	}

	// ClassDef is a class statement. Its position is that of the class keyword.
	ClassDef struct {
		Pos
		Name       string
		Bases      []Expr // may hold *Starred
		Keywords   []Keyword
		Decorators []Expr
		Body       []Stmt
	}

	// Return is a return statement. Value may be nil.
	Return struct {
		Pos
		Value Expr
	}

	// Delete is a del statement. A target may be a *Tuple or *List of targets.
	Delete struct {
		Pos
		Targets []Expr
	}

	// If is an if statement. An elif is an Else that holds a single *If.
	If struct {
		Pos
		Test Expr
		Body []Stmt
		Else []Stmt
	}

	// For is a for statement.
	For struct {
		Pos
		Target Expr
		Iter   Expr
		Body   []Stmt
		Else   []Stmt
	}

	// While is a while statement.
	While struct {
		Pos
		Test Expr
		Body []Stmt
		Else []Stmt
	}

	// With is a with statement.
	With struct {
		Pos
		Items []WithItem
		Body  []Stmt
	}

	// Raise is raise Exc from Cause. Either may be nil.
	Raise struct {
		Pos
		Exc   Expr
		Cause Expr
	}

	// Try is a try statement.
	Try struct {
		Pos
		Body     []Stmt
		Handlers []Handler
		Else     []Stmt
		Finally  []Stmt
	}

	// Assert is assert Test, Msg. Msg may be nil.
	Assert struct {
		Pos
		Test Expr
		Msg  Expr
	}

	// Import is import a.b as c, d.
	Import struct {
		Pos
		Names []Alias
	}

	// ImportFrom is from ..Module import Names. Level counts the leading dots,
	// and Module may be empty after them. A star import has the one name "*".
	ImportFrom struct {
		Pos
		Level  int
		Module string
		Names  []Alias
	}

	// Global is a global statement.
	Global struct {
		Pos
		Names []string
	}

	// Nonlocal is a nonlocal statement.
	Nonlocal struct {
		Pos
		Names []string
	}

	// Pass is a pass statement.
	Pass struct{ Pos }

	// Break is a break statement. The parser accepts it only inside a loop.
	Break struct{ Pos }

	// Continue is a continue statement. The parser accepts it only inside a loop.
	Continue struct{ Pos }
)

// Expressions.
type (
	// Name is an identifier.
	Name struct {
		Pos
		ID string
	}

	// Str is a string literal with its escapes decoded, in UTF-8. Adjacent
	// literals are already joined.
	Str struct {
		Pos
		Value string
	}

	// Bytes is a bytes literal with its escapes decoded.
	Bytes struct {
		Pos
		Value string
	}

	// Int is an integer literal. Big is nil unless it does not fit in Value.
	Int struct {
		Pos
		Value int64
		Big   *big.Int
	}

	// Float is a floating-point literal.
	Float struct {
		Pos
		Value float64
	}

	// Bool is True or False.
	Bool struct {
		Pos
		Value bool
	}

	// None is the literal None.
	None struct{ Pos }

	// Ellipsis is the literal "...".
	Ellipsis struct{ Pos }

	// FString is a formatted string literal. Each part is a *Str or a *Formatted.
	FString struct {
		Pos
		Parts []Expr
	}

	// Formatted is a replacement field of an FString. The parser expands {x=}.
	Formatted struct {
		Pos
		Conversion byte // 's', 'r', 'a' or 0
		Value      Expr
		Spec       Expr // *Str, *FString or nil
	}

	// List is a list display. Elements may be *Starred.
	List struct {
		Pos
		Elts []Expr
	}

	// Tuple is a tuple display. Elements may be *Starred.
	Tuple struct {
		Pos
		Elts []Expr
	}

	// Set is a set display. Elements may be *Starred.
	Set struct {
		Pos
		Elts []Expr
	}

	// Dict is a dict display.
	Dict struct {
		Pos
		Items []DictItem
	}

	// Comp is a comprehension or a generator expression.
	Comp struct {
		Pos
		Kind    CompKind
		Key     Expr // only for DictComp
		Elt     Expr // the value, for DictComp
		Clauses []CompClause
	}

	// Attribute is Value.Attr.
	Attribute struct {
		Pos
		Value Expr
		Attr  string
	}

	// Subscript is Value[Index]. Index may be a *Slice, or a *Tuple that holds some.
	Subscript struct {
		Pos
		Value Expr
		Index Expr
	}

	// Slice is Lower:Upper:Step inside a subscript. Each may be nil.
	Slice struct {
		Pos
		Lower, Upper, Step Expr
	}

	// Call is a call.
	Call struct {
		Pos
		HasStar  bool // some argument is *x or **x
		Func     Expr
		Args     []Expr // may hold *Starred
		Keywords []Keyword
	}

	// Starred is *Value.
	Starred struct {
		Pos
		Value Expr
	}

	// UnaryOp is Op Operand, for Not, Neg, Plus and Invert.
	UnaryOp struct {
		Pos
		Op      Op
		Operand Expr
	}

	// BinOp is Left Op Right, for the arithmetic and bitwise operators.
	BinOp struct {
		Pos
		Op          Op
		Left, Right Expr
	}

	// BoolOp is Left Op Right, for And and Or.
	BoolOp struct {
		Pos
		Op          Op
		Left, Right Expr
	}

	// Compare is a chain of one or more comparisons that starts with Left.
	Compare struct {
		Pos
		Left Expr
		Rest []Comparison
	}

	// IfExp is Body if Test else Else.
	IfExp struct {
		Pos
		Test, Body, Else Expr
	}

	// Lambda is a lambda expression.
	Lambda struct {
		Pos
		IsGenerator bool
		Params      Params
		Body        Expr
	}

	// NamedExpr is Target := Value.
	NamedExpr struct {
		Pos
		Target *Name
		Value  Expr
	}

	// Yield is a yield expression. Value may be nil.
	Yield struct {
		Pos
		Value Expr
	}

	// YieldFrom is yield from Value.
	YieldFrom struct {
		Pos
		Value Expr
	}
)

// Parts of statements and expressions.
type (
	// Params is the parameter list of a function.
	Params struct {
		Positional []Param
		PosOnly    int    // how many of Positional come before "/"
		VarArgs    *Param // *args, or nil
		KwOnly     []Param
		KwArgs     *Param // **kwargs, or nil
	}

	// Param is one parameter. Annotation and Default may be nil.
	Param struct {
		Name       string
		Annotation Expr
		Default    Expr
	}

	// Keyword is the argument Name=Value, or **Value when Name is empty.
	Keyword struct {
		Name  string
		Value Expr
	}

	// Alias is Name as AsName in an import. AsName may be empty.
	Alias struct{ Name, AsName string }

	// WithItem is Context as Target. Target may be nil.
	WithItem struct{ Context, Target Expr }

	// Handler is except Type as Name: Body. Type may be nil and Name empty.
	Handler struct {
		Pos
		Type Expr
		Name string
		Body []Stmt
	}

	// DictItem is Key: Value, or **Value when Key is nil.
	DictItem struct{ Key, Value Expr }

	// CompClause is for Target in Iter, with the conditions that follow it.
	CompClause struct {
		Target, Iter Expr
		Ifs          []Expr
	}

	// Comparison is one link of a Compare.
	Comparison struct {
		Op    Op
		Right Expr
	}
)

// CompKind says what a Comp builds.
type CompKind uint8

// The kinds of Comp.
const (
	ListComp CompKind = iota
	SetComp
	DictComp
	GeneratorExp
)

// Op is an operator.
type Op uint8

// The operators: binary, then unary, boolean and comparing.
const (
	Add Op = iota + 1
	Sub
	Mul
	MatMul
	Div
	FloorDiv
	Mod
	Pow
	LShift
	RShift
	BitOr
	BitXor
	BitAnd

	Not
	Neg
	Plus
	Invert

	And
	Or

	Eq
	NotEq
	Lt
	LtE
	Gt
	GtE
	Is
	IsNot
	In
	NotIn
)

var opText = [...]string{
	Add: "+", Sub: "-", Mul: "*", MatMul: "@", Div: "/", FloorDiv: "//", Mod: "%", Pow: "**",
	LShift: "<<", RShift: ">>", BitOr: "|", BitXor: "^", BitAnd: "&",
	Not: "not", Neg: "-", Plus: "+", Invert: "~", And: "and", Or: "or",
	Eq: "==", NotEq: "!=", Lt: "<", LtE: "<=", Gt: ">", GtE: ">=",
	Is: "is", IsNot: "is not", In: "in", NotIn: "not in",
}

// String returns the operator as Python spells it.
func (op Op) String() string { return opText[op] }

func (*ExprStmt) stmt()   {}
func (*Assign) stmt()     {}
func (*AugAssign) stmt()  {}
func (*AnnAssign) stmt()  {}
func (*FuncDef) stmt()    {}
func (*ClassDef) stmt()   {}
func (*Return) stmt()     {}
func (*Delete) stmt()     {}
func (*If) stmt()         {}
func (*For) stmt()        {}
func (*While) stmt()      {}
func (*With) stmt()       {}
func (*Raise) stmt()      {}
func (*Try) stmt()        {}
func (*Assert) stmt()     {}
func (*Import) stmt()     {}
func (*ImportFrom) stmt() {}
func (*Global) stmt()     {}
func (*Nonlocal) stmt()   {}
func (*Pass) stmt()       {}
func (*Break) stmt()      {}
func (*Continue) stmt()   {}

func (*Name) expr()      {}
func (*Str) expr()       {}
func (*Bytes) expr()     {}
func (*Int) expr()       {}
func (*Float) expr()     {}
func (*Bool) expr()      {}
func (*None) expr()      {}
func (*Ellipsis) expr()  {}
func (*FString) expr()   {}
func (*Formatted) expr() {}
func (*List) expr()      {}
func (*Tuple) expr()     {}
func (*Set) expr()       {}
func (*Dict) expr()      {}
func (*Comp) expr()      {}
func (*Attribute) expr() {}
func (*Subscript) expr() {}
func (*Slice) expr()     {}
func (*Call) expr()      {}
func (*Starred) expr()   {}
func (*UnaryOp) expr()   {}
func (*BinOp) expr()     {}
func (*BoolOp) expr()    {}
func (*Compare) expr()   {}
func (*IfExp) expr()     {}
func (*Lambda) expr()    {}
func (*NamedExpr) expr() {}
func (*Yield) expr()     {}
func (*YieldFrom) expr() {}
