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
//	{_}          optional white space
type Syntax struct {
	// ReasoningOpen and ReasoningClose enclose the reasoning that may begin a reply. Both are literal, and
	// empty where the model has none.
	ReasoningOpen, ReasoningClose string
	// InReasoning tells that the prompt has already opened the reasoning.
	InReasoning bool

	// AnswerOpen and AnswerClose are patterns around a plain answer; most formats have none.
	AnswerOpen, AnswerClose string

	// Calls are written Open, Call, then any number of Separator and Call, then Close. All are patterns;
	// Call lists alternatives, and is empty where the model's tool format is unknown.
	Open      string
	Call      []string
	Separator string
	Close     string
	// SingleCall tells that a turn holds one call at most.
	SingleCall bool

	// Triggers are the literal texts that begin calls. Each is a prefix of something that Open and Call match.
	Triggers []string
	// Bare tells that calls may also begin, unmarked, as the first text of the answer; such text is a call
	// only once it has spelled a declared tool's name.
	Bare bool

	Values Values
	// Tags is used where Values is TaggedValues.
	Tags Tags
}

// Values is a way to write a call's arguments.
type Values int

// The ways to write arguments.
const (
	JSONValues   Values = iota // one JSON object
	PythonValues               // key=literal, key=literal, without the parentheses
	TaggedValues               // each argument between Tags: strings raw, other values as JSON
	GemmaValues                // {key:value,key:value}, with bare keys and strings raw between <|"|> marks
)

// Tags are the patterns around one argument: BeforeKey, key, AfterKey, value, AfterValue. AfterValue is
// literal, and a raw string runs until it.
type Tags struct {
	BeforeKey, AfterKey, AfterValue string
}
