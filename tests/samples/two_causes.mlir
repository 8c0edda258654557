#norm = loc(callsite("site-packages/torch/nn/modules/normalization.py":228:0 at "model.py":17:0))
#head = loc("model.py":18:0)
func.func @main(%x: tensor<2x4xf32>, %ids: tensor<2xi64>) -> tensor<2xi64> {
  %one = "tosa.const"() <{values = dense<1.0> : tensor<1x1xf64>}> : () -> tensor<1x1xf64>
  %0 = tosa.cast %x : (tensor<2x4xf32>) -> tensor<2x4xf64> loc(#norm)
  %1 = tosa.add %0, %one : (tensor<2x4xf64>, tensor<1x1xf64>) -> tensor<2x4xf64> loc(#norm)
  %2 = tosa.cast %1 : (tensor<2x4xf64>) -> tensor<2x4xf32> loc(#norm)
  %3 = tosa.argmax %2 {axis = 1 : i32} : (tensor<2x4xf32>) -> tensor<2xi64> loc(#head)
  %4 = tosa.add %3, %ids : (tensor<2xi64>, tensor<2xi64>) -> tensor<2xi64> loc("model.py":19:0)
  return %4 : tensor<2xi64>
}
