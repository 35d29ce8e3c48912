// Compiles a cell in one pass, with its last expression turned into its value.
#include "guest.h"
// These need Python.h first.
#include <internal/pycore_ast.h>
#include <internal/pycore_compile.h>
#include <internal/pycore_parser.h>
#include <internal/pycore_pyarena.h>
#include <internal/pycore_runtime.h>

#define LOCATION_OF(node) \
  (node)->lineno, (node)->col_offset, (node)->end_lineno, (node)->end_col_offset

/// The `from __future__` imports of earlier cells.
static int future_flags;

// The code generator takes far more stack for each level of the tree than other recursion does.
PyCodeObject* __real__PyAST_Compile(mod_ty, PyObject*, PyCompilerFlags*, int, PyArena*);
PyCodeObject* __wrap__PyAST_Compile(mod_ty module, PyObject* filename, PyCompilerFlags* flags,
                                    int optimize, PyArena* arena) {
  enum { BYTES_PER_LEVEL = 2600 };
  PyThreadState* state = PyThreadState_Get();
  int withheld = Py_MAX(state->c_recursion_remaining - (int)(stack_left() / BYTES_PER_LEVEL), 0);
  state->c_recursion_remaining -= withheld;
  PyCodeObject* code = __real__PyAST_Compile(module, filename, flags, optimize, arena);
  state->c_recursion_remaining += withheld;
  return code;
}

// Rewrites a final `expression` as `<keeper>.value = expression`. With the keeper as a constant of
// the code, no name of ours enters the user's namespace.
static bool keep_last_value(mod_ty module, PyObject* keeper, PyArena* arena) {
  asdl_stmt_seq* body = module->v.Module.body;
  Py_ssize_t count = asdl_seq_LEN(body);
  stmt_ty last = count > 0 ? asdl_seq_GET(body, count - 1) : NULL;
  if (!last || last->kind != Expr_kind) {
    return true;
  }

  expr_ty owner = _PyAST_Constant(keeper, NULL, LOCATION_OF(last), arena);
  if (!owner) {
    return false;
  }
  expr_ty target = _PyAST_Attribute(owner, &_Py_ID(value), Store, LOCATION_OF(last), arena);
  asdl_expr_seq* targets = _Py_asdl_expr_seq_new(1, arena);
  if (!target || !targets) {
    return false;
  }
  asdl_seq_SET(targets, 0, target);
  stmt_ty assignment = _PyAST_Assign(targets, last->v.Expr.value, NULL, LOCATION_OF(last), arena);
  asdl_seq_SET(body, count - 1, assignment);
  return assignment != NULL;
}

PyObject* compile_source(PyObject* source, PyObject* filename, bool is_script, PyObject* keeper) {
  const char* text = PyBytes_AS_STRING(source);
  if ((Py_ssize_t)strlen(text) != PyBytes_GET_SIZE(source)) {
    return PyErr_Format(PyExc_SyntaxError, "source code cannot contain null bytes");
  }
  PyCompilerFlags flags = _PyCompilerFlags_INIT;
  flags.cf_flags = PyCF_ALLOW_TOP_LEVEL_AWAIT;
  if (!is_script) {
    flags.cf_flags |= PyCF_IGNORE_COOKIE | future_flags;
  }

  PyArena* arena = _PyArena_New();
  if (!arena) {
    return NULL;
  }
  mod_ty module = _PyParser_ASTFromString(text, filename, Py_file_input, &flags, arena);
  PyCodeObject* code = NULL;
  if (module && (!keeper || keep_last_value(module, keeper, arena))) {
    code = _PyAST_Compile(module, filename, &flags, -1, arena);
  }
  _PyArena_Free(arena);
  if (code && (code->co_flags & PyCF_MASK)) {
    future_flags |= code->co_flags & PyCF_MASK;
  }
  return (PyObject*)code;
}
