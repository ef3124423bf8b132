"""Link-time optimization for numba: an entry point and its helpers are optimized once, together.

By default numba optimizes each helper and emits its machine code, then repeats both for each
caller up the call graph, which doubles the time in LLVM. This module uses numba's internals, so
pyproject.toml pins its minor version.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import llvmlite.binding as llvm
from numba.core import compiler, types
from numba.core.codegen import JITCodeLibrary
from numba.core.extending import lower_builtin
from numba.core.registry import cpu_target
from numba.core.types import functions, misc
from numba.core.typing.templates import AbstractTemplate, infer_global


class _EntryPointLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Runs one optimization pipeline, after the helpers are linked in."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = llvm.Linkage.internal  # so unused arguments are removed
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        options.loop_interleaving = False  # most loops are short
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class _HelperLibrary(_EntryPointLibrary):
    """Holds unoptimized IR, and is never loaded into the execution engine."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class EntryPointCompiler(compiler.Compiler):  # type: ignore[misc]
    """The `pipeline_class` of a function that Python calls."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        library = _EntryPointLibrary(self.state.targetctx.codegen(), function.__qualname__)
        library.enable_object_caching()
        self.state.library = library
        return super().compile_extra(function)


def register_helper(function: Callable[..., Any], options: Mapping[str, Any]) -> None:
    """Let compiled code call `function`, with all arguments positional. `options` are `njit`'s."""

    @cache
    def compile_helper(argument_types: tuple[Any, ...]) -> Any:
        flags, context = compiler.Flags(), cpu_target.target_context
        cpu_target.options.parse_as_flags(flags, {**options, "nopython": True})
        flags.no_compile = flags.no_cpython_wrapper = True
        library = _HelperLibrary(context.codegen(), function.__qualname__)
        return compiler.compile_extra(
            cpu_target.typing_context, context, function, argument_types, None, flags, {}, library
        )

    class HelperTemplate(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, argument_types: tuple[Any, ...], _: object) -> Any:
            # Each literal argument would otherwise compile a specialization.
            return compile_helper(tuple(map(misc.unliteral, argument_types))).signature

    def emit_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = compile_helper(signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, arguments)

    infer_global(function, functions.Function(HelperTemplate))
    lower_builtin(function, misc.VarArg(types.Any))(emit_call)
