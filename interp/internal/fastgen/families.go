package main

var families = []string{
	"{i64.eqz,i64.{eq,ne,lt_u,le_u,lt_s,le_s}{,#},i64.{gt,ge}_{s,u}#,i32.{lt,le}_s{,#},i32.{gt,ge}_s#}; branch a1",
	"i32.add{,#}; i{32,64}.load a1",
	"i64.load; f64.{add,sub,mul} a1",
	"f64.mul; f64.add a1",
}
