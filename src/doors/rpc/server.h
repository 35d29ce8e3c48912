// Cloche's methods, as docs/reference/rpc.md describes them, for one client on any transport.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "doors/rpc/calls.h"
#include "doors/rpc/session_methods.h"
#include "service/kept_sessions.h"
#include "service/request_queue.h"

namespace cloche::rpc {

class Server {
 public:
  /// Adds the methods to the client's peer, which must receive nothing once this is gone.
  /// `registry` must outlive it.
  Server(Client client, service::Registry& registry);
  /// Interrupts what still runs, answers every request, and closes the sessions. A kept session
  /// stays, and this waits for its cell.
  ~Server();

  /// Lets the requests in progress end by themselves, for at most `patience`.
  void drain(std::chrono::milliseconds patience);

 private:
  using Reservation = std::shared_ptr<void>;
  using RequestQueue = service::RequestQueue;
  using Admit = std::function<Expected<Options>(const Offer&, OptionRequest)>;

  /// What a client asks of a session that is to open.
  struct Opening {
    service::KeptSessions::Wish wish;
    bool keeps = false;
  };

  /// `start` reads a request's parameters and queues the work. Its error is the client's.
  void add(std::string name, std::function<Expected<void>(Fields&, const Request&)> start);

  Expected<void> open(Fields& params, const Request& request);
  Expected<void> restore(Fields& params, const Request& request);
  Expected<void> fork(Fields& params, const Request& request);
  Expected<void> run(Fields& params, const Request& request);
  Expected<void> run_once(Fields& params, const Request& request);
  Expected<void> resume(Fields& params, const Request& request);
  Expected<void> exec(Fields& params, const Request& request);
  Expected<void> use_computer(const ComputerRequests::Method& method, Fields& params,
                              const Request& request);
  Expected<void> describe(Fields& params, const Request& request);
  Expected<void> install(Fields& params, const Request& request);
  // server_tools.cc has these three.
  Expected<void> pending(Fields& params, const Request& request);
  Expected<void> set_tools(Fields& params, const Request& request);
  Expected<void> accept(Fields& params, const Request& request) const;
  Expected<void> interrupt(Fields& params, const Request& request);
  // server_kept.cc has these five.
  Expected<void> connect(Fields& params, const Request& request);
  Expected<void> keep(bool detaches, Fields& params, const Request& request);
  Expected<void> outcome(Fields& params, const Request& request);
  Expected<void> close(Fields& params, const Request& request);
  /// Numbers a session that `find` gives, and that may be other connections' too.
  void start_kept(const Request& request,
                  std::function<Expected<service::KeptSessions::Opened>()> find);

  /// For a client that an offer binds, `admit` narrows the options in `json`.
  Expected<Options> options_of(Value json, const Admit& admit) const;
  /// Reads `options` and `keep`.
  Expected<Opening> opening_in(Fields& params, const Admit& admit = &Offer::narrow) const;
  Expected<Call> call_in(Fields& params) const;

  /// Reads the last of the parameters, `session`, and finds its queue.
  Expected<std::shared_ptr<RequestQueue>> queue_of(Fields& params);
  Expected<std::shared_ptr<RequestQueue>> find_queue(std::uint64_t id);
  std::pair<std::uint64_t, std::shared_ptr<RequestQueue>> new_queue(std::string id, Value asked);
  /// Its number then stands for a closed session.
  void forget(const RequestQueue& queue);
  /// Queues a cell, or the rest of one. It reads `token` and `session`.
  Expected<void> enqueue_cell(
      Fields& params, const Request& request,
      std::function<Expected<Value>(service::ClientSession&, Session&)> cell);
  /// An error if the session is kept, and there is no room for it to grow.
  Expected<void> check_room(const RequestQueue& queue) const;
  Expected<Reservation> reserve(const Options& options) const;
  void enqueue(const std::shared_ptr<RequestQueue>& queue, const Request& request, Work work) const;
  /// The same beside the queue, once the session has opened. With `is_followed`, the queue's later
  /// requests wait for it.
  void start_beside(const std::shared_ptr<RequestQueue>& queue, const Request& request, Work work,
                    bool is_followed = false);
  RequestQueue::Job job_for(const std::shared_ptr<RequestQueue>& queue, const Request& request,
                            Work work) const;
  /// Numbers a session, and opens it.
  void start_session(const Request& request, Opening opening);
  /// Puts a new session in its queue, or gives the queue up.
  Expected<Value> adopt(std::uint64_t id, RequestQueue& queue, Expected<Session> session,
                        Reservation reservation);

  const Client client_;
  service::Registry& registry_;
  std::mutex mutex_;
  std::map<std::uint64_t, std::shared_ptr<RequestQueue>> queues_;
  /// The numbers of sessions that this client has only connected to, and that do not end with it.
  std::set<std::uint64_t> borrowed_;
  std::uint64_t last_id_ = 0;
  // Last, so that its tasks end while the rest is still there.
  service::Threads threads_;
  service::Threads threads_beside_{1024};
};

/// A failure of the server's, with the name of its errno.
Outcome outcome_of(Expected<Value> result);
std::shared_ptr<service::ClientSession> client_session_of(const service::RequestQueue& queue);
/// The answer to a request that has opened a session, which the client knows by `number`.
Expected<Value> describe_opened(std::uint64_t number, const service::ClientSession& hosted,
                                bool is_remote);

}  // namespace cloche::rpc
