#include <algorithm>

#include "base/errors.h"
#include "policy/traits.h"
#include "session/call/file_changes.h"
#include "session/call/outcome.h"
#include "session/cell_text.h"
#include "session/core.h"
#include "wire/value_codec.h"

namespace cloche {
namespace {

Value run_frame(std::string_view code, const RunOptions& call, bool last) {
  Value::Map frame;
  frame.reserve(5);
  frame.emplace_back("code", call.script ? Value(Value::Bytes{std::string(code)}) : Value(code));
  frame.emplace_back("want_value", call.want_value);
  frame.emplace_back("stdin", call.stdin_fd >= 0);
  if (call.shell) {
    frame.emplace_back("kernel", "shell");
  }
  frame.emplace_back("last", last);
  if (call.script) {
    const std::vector<std::string>& arguments = call.script->arguments;
    frame.emplace_back("script",
                       Value::Map{{"filename", to_valid_utf8(call.script->filename)},
                                  {"arguments", Value::List(arguments.begin(), arguments.end())}});
  }
  return frame;
}

/// A `run` frame whose code starts with the imports that reading `inputs` makes, if there are any.
std::optional<Value> with_imports_for(const Value& frame, const Value::Map& inputs) {
  const auto needs = [&](Libraries others) {
    return std::ranges::any_of(
        inputs, [&](const auto& input) { return needs_libraries(input.second, others); });
  };
  if (!needs({.pillow = true})) {
    return std::nullopt;
  }
  const std::string_view code = frame["code"].text(frame["code"].bytes());
  const char* module = needs({.numpy = true, .pillow = true}) ? "pandas" : "numpy";
  return Value::Map{{"code", cat("import ", module, '\n', code)}, {"script", frame["script"]}};
}

Failure denial_of(const Pending& call, std::string_view reason) {
  return {
      .message = cat("the call to ", call.tool, " was denied", reason.empty() ? "" : ": ", reason),
      .hint = "A person refused it. Do not try it again unasked."};
}

Error is_paused(const Gate& gate) {
  return fail("the session is paused for approval of ", quote(gate.pending.tool),
              "; resume it first, with a yes or a no");
}

}  // namespace

Expected<Result> Session::Core::run(std::string_view code, const RunOptions& call) {
  UnfinishedRun started{.left = CLOCHE_TAKE(limits_of_call(options_, call))};
  if (call.shell && !traits_of(options_.tier).is_native) {
    return fail("the wasm tier has no shell; use the jail tier");
  }
  for (const auto& [name, value] : call.inputs) {
    if (name.get<std::string>() == nullptr) {
      return fail("the name of an input must be text");
    }
  }
  const auto turn = take_turn(&call.should_interrupt, started.left.timeout);
  if (!turn) {
    return result_of_wait(turn.error(), options_);
  }
  std::optional<UnfinishedRun>& unfinished = guest_.state().run;
  if (unfinished && !unfinished->gate) {
    // Its host died. It ends first, with the outcome of its open calls unknown, and unobserved.
    Result earlier = CLOCHE_TAKE(
        go_on(std::nullopt, {.should_interrupt = call.should_interrupt, .context = call.context}));
    if (earlier.status == Status::kInterrupted) {
      return result_without_running(Status::kInterrupted, options_);
    }
    if (named_ && named_->is_stale()) {
      return earlier;  // It timed out on the store.
    }
  }
  if (unfinished) {
    return is_paused(*unfinished->gate);
  }
  history::Recorder recorder(history_, options_);
  WatchedCall watched({CallWatcher::Kind::kCell, code,
                       call.shell ? Language::kBash : options_.language, options_, call},
                      recorder.watcher());
  return watched.end(run_cell(code, call, std::move(started), watched));
}

Expected<Result> Session::Core::run_cell(std::string_view code, const RunOptions& call,
                                         UnfinishedRun started, WatchedCall& watched) {
  const std::optional<std::string> mended = mend_cell(code, options_.language, call);
  code = mended ? *mended : code;
  learn_libraries(&call);
  if (auto refused = CLOCHE_TAKE(check_types(code, call, started.left.timeout))) {
    return *std::move(refused);
  }
  const std::optional<Value::Map> inputs = CLOCHE_TAKE(adapt_inputs(call.inputs));
  Sandbox& sandbox =
      *CLOCHE_TAKE(begin(CLOCHE_FRAME_RUN, run_frame(code, call, life_ == Life::kOneCall), started,
                         inputs ? &*inputs : &call.inputs));
  if (!call.shell) {
    guest_.state().cells.begin(code, call.inputs);
  }
  guest_.state().run = std::move(started);
  Call driver = make_call(sandbox, call, watched);
  return show(drive(driver, call));
}

Expected<Result> Session::Core::resume(std::optional<bool> approve, const RunOptions& call) {
  const CallLimits limits = CLOCHE_TAKE(limits_of_call(options_, call));
  // Read before the wait for a turn. Otherwise, of two threads that say yes to one call, the second
  // would approve the call that the first was given in its result.
  std::string meant = call.call;
  if (meant.empty()) {
    const std::lock_guard lock(outside_);
    meant = seen_call_;
  }
  const auto turn = take_turn(&call.should_interrupt, limits.timeout);
  if (!turn) {
    return result_of_wait(turn.error(), options_);
  }
  const std::optional<UnfinishedRun>& run = guest_.state().run;
  if (!run) {
    return fail("the session is not paused, so there is nothing to resume");
  }
  if (run->gate && run->gate->pending.id != meant && (approve || !call.call.empty())) {
    return fail("the answer is for another call than the one that waits now, which is to ",
                quote(run->gate->pending.tool), "; look at the pending call, and answer that");
  }
  if (!run->gate && !call.call.empty()) {
    return fail("the call ", quote(call.call), " no longer waits for an answer, and the host that ",
                "went on from it has died; resume the session without naming a call");
  }
  return show(go_on(approve, call));
}

Expected<Result> Session::Core::show(Expected<Result> result) {
  if (result && result->pending) {
    const std::lock_guard lock(outside_);
    seen_call_ = result->pending->id;
  }
  return result;
}

Expected<Sandbox*> Session::Core::begin(std::uint32_t type, const Value& payload,
                                        UnfinishedRun& run, const Value::Map* inputs) {
  std::string encoded = CLOCHE_TAKE(
      inputs != nullptr ? encode_map(payload.entries(), "inputs", *inputs, options_.max_message)
                        : encode_value(payload, options_.max_message));
  // A table among the inputs imports its library before the code does anything.
  const std::optional<Value> importing =
      inputs != nullptr ? with_imports_for(payload, *inputs) : std::nullopt;
  CLOCHE_TRY(guest_.prepare_for(type, importing ? *importing : payload,
                                [this](std::string_view operation, Value argument) {
                                  return request(operation, std::move(argument));
                                }));
  SessionState& state = guest_.state();
  guest_.compact_if_due();
  Sandbox* sandbox = CLOCHE_TAKE(guest_.wake(run.left.fuel.has_value()));
  CLOCHE_TRY(type == CLOCHE_FRAME_RUN ? open_agent() : Expected<void>());
  if (type == CLOCHE_FRAME_RUN) {
    guest_.expect_run(payload, budget_of(run, options_));
  }
  guest_.catch_up();
  state.last_id = state.last_id % INT32_MAX + 1;
  run.id = state.last_id;
  run.before = state.history.mark();
  if (state.run) {
    sandbox->set_frozen(false);
  } else {
    sandbox->begin_call(run.id, budget_of(run, options_));
  }
  sandbox->send_owned(type, run.id, std::move(encoded));
  return sandbox;
}

Expected<Result> Session::Core::go_on(std::optional<bool> approve, const RunOptions& call) {
  UnfinishedRun& run = *guest_.state().run;
  if (run.must_be_undone) {
    return undo_unfinished_run();
  }
  std::optional<Action> approved;
  std::vector<Action> also_approved;
  bool answers_all = false;
  std::string reason = call.reason;
  std::string answerer;
  if (run.gate) {
    const std::optional<bool> given = approve;
    // Where two answers differ, the no wins.
    if (const auto stored = named_ ? named_->decision() : std::nullopt) {
      approve = stored->approved && approve.value_or(true);
      reason = stored->reason.empty() ? reason : stored->reason;
    }
    if (!approve) {
      Result still = result_without_running(Status::kPaused, options_);
      still.pending = run.gate->pending;
      return still;
    }
    // A stored decision is about the first call alone.
    answers_all = call.all && given == approve;
    answerer = given == approve && history::is_kept(options_)
                   ? history::name_of_answerer(options_, call.by)
                   : "";
    if (*approve) {
      approved = CLOCHE_TAKE(broker_.tools().plan_approved(run.gate->pending, call));
      for (std::size_t i = 0; answers_all && i < run.gate->other_ids.size(); ++i) {
        also_approved.push_back(
            CLOCHE_TAKE(broker_.tools().plan_approved(run.gate->pending.others[i], call)));
      }
    }
  }
  run.left.timeout = call.timeout.value_or(run.left.timeout);
  Sandbox& sandbox = *CLOCHE_TAKE(guest_.wake());
  CLOCHE_TRY(open_agent());
  guest_.catch_up();
  sandbox.begin_call(run.id, budget_of(run, options_));
  sandbox.set_frozen(false);
  if (!approved) {
    run.machine = {};  // See NamedSession::record_machine.
  }

  history::Recorder recorder(history_, options_);
  if (run.gate) {
    const Pending& first = run.gate->pending;
    recorder.answered(first, {first.id, *approve, answerer, "resume", reason});
    for (std::size_t i = 0; answers_all && i < first.others.size(); ++i) {
      recorder.answered(first.others[i], {"", *approve, answerer, "resume", reason});
    }
  }
  WatchedCall watched({CallWatcher::Kind::kResume, {}, options_.language, options_, call},
                      recorder.watcher());
  Call driver = make_call(sandbox, call, watched);
  for (const std::uint32_t id : std::exchange(run.unanswered, {})) {
    driver.refuse(id, {.message = "the host died during this call, so its outcome is unknown",
                       .hint = "Check whether it took effect before you try it again."});
  }
  const std::optional<Gate> gate = std::exchange(run.gate, {});
  const bool is_approved = approved.has_value();
  if (is_approved) {
    driver.perform_approved(gate->call_id, *std::move(approved));
  } else if (gate) {
    driver.refuse(gate->call_id, denial_of(gate->pending, reason));
  }
  for (std::size_t i = 0; answers_all && i < gate->other_ids.size(); ++i) {
    if (is_approved) {
      driver.approve_held(gate->other_ids[i], std::move(also_approved[i]));
    } else {
      driver.refuse_held(gate->other_ids[i], denial_of(gate->pending.others[i], reason));
    }
  }
  return watched.end(drive(driver, call));
}

Call Session::Core::make_call(Sandbox& sandbox, const RunOptions& call, WatchedCall& watched) {
  in_cell_ = true;
  if (named_) {
    named_->reach_call();
    named_->allow(guest_.state().run->left.timeout);
  }
  return Call({.sandbox = sandbox,
               .broker = broker_,
               .options = options_,
               .call = call,
               .inbox = inbox_,
               .run = *guest_.state().run,
               .recorder = named_.get(),
               .libraries = guest_.state().libraries,
               .watched = &watched,
               .cpu_so_far = fixed_.is_native ? nullptr : &running_cpu_});
}

Expected<Result> Session::Core::drive(Call& call, const RunOptions& options) {
  std::optional<UnfinishedRun>& run = guest_.state().run;
  const CallLimits limits = run->left;
  const wasm::History::Mark before = run->before;
  CallEnd end;
  try {
    end = call.drive();
  } catch (...) {
    // One of the caller's callbacks threw, and left the guest in the middle of its run.
    run.reset();
    guest_.roll_back(before);
    throw;
  }
  add_usage(end.partial.usage);
  if (end.fault) {
    guest_.end();
    return result_if_not_stored(std::move(end.partial), *end.fault);
  }
  const bool paused = !end.answer && !end.death;
  const bool outlasts_kernel =
      guest_.native() && guest_.native()->agent().link().has_second_version();
  const bool survived =
      paused || (end.answer && (outlasts_kernel || !(*end.answer)["ended"].flag()));
  const bool stopped = end.stop.has_value();
  Result result = result_of(std::move(end), options_, limits, run->gate);
  if (paused) {
    run->fuel_used = result.usage.fuel.value_or(0);
    run->unanswered.clear();
  } else {
    run.reset();
    advise(result, options);
  }
  if (!survived || !guest_.finish_call(result.usage, stopped)) {
    result.state = guest_.roll_back(before);
    result.lost = guest_.lost_by(result.state);
    forget_undone_files(result, options_);
  } else {
    guest_.account_for_losses(options, stopped, result);
  }
  if (named_) {
    result.stderr_data += end_threads_if_they_bar_storing(&options);
    if (const auto stored =
            fixed_.is_native ? acknowledge_native(/*ran_code=*/true) : named_->acknowledge();
        !stored) {
      return result_if_not_stored(std::move(result), stored.error());
    }
  }
  return result;
}

}  // namespace cloche
