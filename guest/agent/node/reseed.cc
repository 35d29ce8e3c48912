// A Node addon that reseeds OpenSSL each time that it is loaded. Node has no function for that.

extern "C" {

/// Node's own. Whatever it is given, it also draws fresh entropy from the kernel.
void RAND_seed(const void* bytes, int size);

__attribute__((visibility("default"))) void* napi_register_module_v1(void* /*environment*/,
                                                                     void* exports) {
  static constexpr char kLabel[] = "This machine has been restored from a snapshot of itself.";
  RAND_seed(kLabel, sizeof kLabel);
  return exports;
}
}
