package toolparsers

// Syntax describes one reply in a format: reasoning, then an answer or calls. Whatever follows it, the
// format's parser reads back as the same reasoning, answer and calls.
//
// Fields called patterns are literal text with these placeholders:
//
//	{name}       the tool's name
//	{arguments}  the arguments, written as Values says
//	{index}      a decimal number
//	{id}         nine letters or digits
//	{label}      up to 40 letters, digits, _ and -
//	{key}        in AfterValue: the argument's key, repeated
//	{_}          optional white space
//	{?text}      text and optional white space, or nothing
//	{word}       in openers: bytes other than white space, < and [
//	{any}        in openers: any text
type Syntax struct {
	// ReasoningOpen and ReasoningClose enclose the reasoning that may begin a reply. Both are literal, and
	// empty where the model has none.
	ReasoningOpen, ReasoningClose string
	// InReasoning tells that the prompt has already opened the reasoning.
	InReasoning bool
	// Prefill is the start of the answer, if the prompt holds it. The other fields describe what follows it.
	Prefill string

	// AnswerOpen and AnswerClose are patterns around a plain answer; most formats have none.
	AnswerOpen, AnswerClose string
	// Headers are set where a reply is a series of messages. They are the patterns that may begin one of text.
	Headers []string

	// Spelling is the usual way to write calls. It has no Call where the model's tool format is unknown.
	Spelling
	// Others are the further ways that models choose of their own accord.
	Others []Spelling
	// SingleCall tells that a turn holds one call at most.
	SingleCall bool

	// Text stops being plain text only where one of these patterns matches: Openers anywhere, FirstOpeners at
	// the start of the answer, and NextOpeners straight after calls. Each of Openers begins with a literal.
	Openers, FirstOpeners, NextOpeners []string
}

// Spelling is one way to write calls: Open, Call, any number of Separator and Call, then Close. All are
// patterns, and Call lists alternatives.
type Spelling struct {
	Open      string
	Call      []string
	Separator string
	Close     string

	First    bool // it stands only at the start of the answer
	Unmarked bool // prose can look like it, so that only a declared name makes it a call

	Values Values
	// Tags is used where Values is TaggedValues, and for its Quote where that is GemmaValues.
	Tags Tags
	// Quotings, if there are any, replace the AfterKey and AfterValue of Tags.
	Quotings []Quoting
}

// Values is a way to write a call's arguments.
type Values int

// The ways to write arguments.
const (
	JSONValues   Values = iota // one JSON object
	PythonValues               // key=literal, key=literal, without the parentheses
	TaggedValues               // each argument between Tags: strings raw, other values as JSON
	GemmaValues                // {key:value,key:value}, with bare keys and strings raw between quotes
)

// Tags are the patterns around one argument: BeforeKey, key, AfterKey, value, AfterValue. AfterValue is
// literal but for {key}, and a raw string runs until it. If it is empty, the string runs until what follows.
type Tags struct {
	BeforeKey, AfterKey, AfterValue string
	// Separator is the pattern between two arguments.
	Separator string
	// Item is set where arrays and objects are tags within tags. It is the key of an array's items.
	Item string
	// Quote is the mark around strings in GemmaValues, if that is not <|"|>.
	Quote string
}

// Quoting is the tags around the values of some types, where those depend on the type.
type Quoting struct {
	Types                []string // as JSON Schema names them
	AfterKey, AfterValue string
	// Escapes is the character that begins an escape in a string: \ as in JSON, & as in XML, or none.
	Escapes byte
}
