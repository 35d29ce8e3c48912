// A fiber starts in an instance of its own, whose stack pointer is still the main thread's. C cannot
// set it, so this does, before any C runs.

  .globaltype __stack_pointer, i32
  .functype scheduler_enter_thread () -> ()

  .section .text.cloche_fiber_main,"",@
  .globl cloche_fiber_main
  .export_name cloche_fiber_main, cloche_fiber_main
  .no_dead_strip cloche_fiber_main
cloche_fiber_main:
  .functype cloche_fiber_main (i32) -> ()
  i32.const 0
  i32.load scheduler_new_stack_top
  global.set __stack_pointer
  call scheduler_enter_thread
  end_function
