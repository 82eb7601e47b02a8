"""Compiling a kernel as one program.

Left alone, Numba optimises every function together with all that it calls, and makes machine code
of it. A function five calls deep goes through LLVM six times. Here a callee is only translated, and
LLVM optimises each kernel once, with its callees.

This builds on Numba's private classes. `check` tells whether they still do what we need.
"""

import gc
import inspect
from collections.abc import Callable
from typing import Any, ClassVar

import numba
from llvmlite import binding as llvm
from llvmlite import ir
from numba import types
from numba.core import codegen, compiler
from numba.extending import register_jitable


class _CalleeLibrary(codegen.JITCodeLibrary):
    """Keeps a function's code for the kernels that call it. It cannot be run by itself."""

    def add_llvm_module(self, module: Any) -> None:
        # Numba's output is mostly moves between variables, which would only slow every later step.
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, self._codegen._pass_builder())
        self.translation = module
        # Numba goes on to store a pointer in the function's one shared variable, so it must exist.
        shell = self.create_ir_module(self.name)
        for variable in module.global_variables:
            if variable.linkage == llvm.Linkage.common:
                shared = ir.GlobalVariable(shell, ir.PointerType(), variable.name)
                shared.linkage, shared.initializer = "common", shared.value_type(None)
        self._final_module.link_in(llvm.parse_assembly(str(shell)))

    def finalize(self) -> None:
        self._finalize_final_module()

    def _get_module_for_linking(self) -> Any:
        """For a caller that Numba compiles in its own way."""
        whole = llvm.parse_assembly(str(self._codegen._create_empty_module(self.name)))
        _link_callees(whole, [self])
        return whole


class _KernelLibrary(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """The passes over the whole module include these."""

    def finalize(self) -> None:
        callees, self._linking_libraries = self._linking_libraries, []  # type: ignore[has-type]
        _link_callees(self._final_module, callees)
        super().finalize()

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                # Code that is loaded later must not find this kernel's version under the same name.
                function.name += ".local"
                # An internal function is inlined and specialised more freely. With floats that
                # changes how sums are rounded, and so now and then what an agent plays.
                if " reassoc " not in str(function):
                    function.linkage = "internal"
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


def _link_callees(module: Any, libraries: list[Any]) -> None:
    """Add to a module the functions of these libraries, and all that those call."""
    reached = list(dict.fromkeys(libraries))
    own = {function.name for function in module.functions if not function.is_declaration}
    for library in reached:
        if isinstance(library, _CalleeLibrary):
            module.link_in(library.translation, preserve=True)
            reached += [it for it in dict.fromkeys(library._linking_libraries) if it not in reached]
    # Numba's own functions come last, since LLVM takes only those that something already calls.
    for library in reached:
        if not isinstance(library, _CalleeLibrary):
            module.link_in(library._get_module_for_linking(), preserve=True)
    for function in module.functions:
        is_exported = not function.is_declaration and function.linkage == llvm.Linkage.external
        if is_exported and function.name not in own:
            function.linkage = "linkonce_odr"  # so that it is dropped once it has been inlined


class _Typing:
    """Numba's typing context, which here works out each kind of call only once.

    Inference asks again in every round, and tries dozens of overloads for each `+` or `[]`.
    """

    def __init__(self, context: Any, signatures: dict[Any, Any]) -> None:
        self._context, self._signatures = context, signatures

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, args: Any, keywords: Any) -> Any:
        key = (function, tuple(args), tuple(dict(keywords).items()))
        if self._signatures.get(key) is None:
            self._signatures[key] = self._context.resolve_function_type(function, args, keywords)
        return self._signatures[key]


class _Compiler(compiler.Compiler):
    _library_class: ClassVar[Any]
    _signatures: ClassVar[dict[Any, Any]] = {}

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        state = self.state
        state.library = self._library_class(state.targetctx.codegen(), function.__qualname__)
        state.library.enable_object_caching()
        state.typingctx = _Typing(state.typingctx, self._signatures)
        return super().compile_extra(function)


class CalleeCompiler(_Compiler):
    _library_class = _CalleeLibrary
    _results: ClassVar[dict[Any, Any]] = {}

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        # One version serves every caller, whichever kind of integer it passes for an `int`.
        parameters = inspect.signature(function).parameters.values()
        self.state.args = tuple(
            types.int64 if parameter.annotation is int and _fits_int64(given) else given
            for parameter, given in zip(parameters, self.state.args, strict=True)
        )
        key = (function, self.state.args)
        if key not in self._results:
            self._results[key] = super().compile_extra(function)
        return self._results[key]._replace(metadata={})  # which each asker fills with its timings


def _fits_int64(kind: Any) -> bool:
    return isinstance(kind, types.IntEnumMember) or kind in (types.int8, types.int16, types.int32)


class KernelCompiler(_Compiler):
    _library_class = _KernelLibrary

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        was_collecting = gc.isenabled()
        gc.disable()  # millions of small objects are made, and most of them stay alive
        try:
            return super().compile_extra(function)
        finally:
            self._signatures.clear()
            if was_collecting:
                gc.enable()


def check(options: dict[str, Any]) -> None:
    """Raise unless a small kernel compiles in this way, and gives the right answer."""
    for library in (_CalleeLibrary, _KernelLibrary):
        for name, member in vars(library).items():
            if callable(member):  # each must still override something
                getattr(codegen.JITCodeLibrary, name)
    callee = register_jitable(pipeline_class=CalleeCompiler, **options)
    inner = callee(lambda number: number + 1)
    outer = callee(lambda number: inner(number) * 2)
    probe = numba.njit(pipeline_class=KernelCompiler, **options)(lambda number: outer(number))
    if probe(20) != 42:
        raise RuntimeError("a test kernel gave a wrong answer")
