#!/usr/bin/env bash
# usage: rewrite.sh WASM_OPT INPUT OUTPUT
#
# The collector cannot see wasm locals, so each one that lives across a call is copied to the stack
# in linear memory; the passes before that keep such locals few. Clang 19 compiles setjmp to the
# legacy encoding of exceptions, and Wasmtime takes only the standard one.
exec "$1" "$2" -o "$3" --enable-reference-types --enable-multivalue \
  --flatten --simplify-locals-nonesting --coalesce-locals --reorder-locals --vacuum \
  --spill-pointers -O1 --emit-exnref
