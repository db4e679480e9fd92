package vocab

import "iter"

// index finds special tokens in text. The zero value is empty.
type index struct {
	first [256]*node
}

type node struct {
	next  map[byte]*node
	token Token
}

func (x *index) add(text string, token Token) {
	if text == "" {
		return
	}
	if x.first[text[0]] == nil {
		x.first[text[0]] = &node{token: None}
	}
	at := x.first[text[0]]
	for _, b := range []byte(text[1:]) {
		if at.next == nil {
			at.next = map[byte]*node{}
		}
		if at.next[b] == nil {
			at.next[b] = &node{token: None}
		}
		at = at.next[b]
	}
	at.token = token
}

// match returns the longest token that text begins with, and its length, which is zero if there is none.
func (x *index) match(text string) (token Token, length int) {
	if text == "" {
		return None, 0
	}
	token = None
	for at, i := x.first[text[0]], 1; at != nil; at, i = at.next[text[i]], i+1 {
		if at.token != None {
			token, length = at.token, i
		}
		if i == len(text) {
			break
		}
	}
	return token, length
}

// starts yields each offset at which a token begins, overlapping ones too.
func (x *index) starts(text string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for at := range len(text) {
			if x.first[text[at]] == nil {
				continue
			}
			if _, length := x.match(text[at:]); length > 0 && !yield(at) {
				return
			}
		}
	}
}

// cut splits text around its first token. Without one, the token is None and before is all of the text.
func (x *index) cut(text string) (before string, token Token, after string) {
	for at := range x.starts(text) {
		token, length := x.match(text[at:])
		return text[:at], token, text[at+length:]
	}
	return text, None, ""
}
