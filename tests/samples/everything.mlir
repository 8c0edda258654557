// Most of what MLIR text can hold, around a graph that conforms with all extensions of 1.0.
!image = tensor<1x4x4x2xf32>
!real = f32
#zero = dense<0.0> : tensor<1xf32>
#map = affine_map<(d0) -> (d0)>
#set = affine_set<(d0) : (d0 - 1 >= 0, d0 <= 9)>
#loc1 = loc("modèle.py":7:3)
module @outer attributes {note = "a } and a // in a string", flag, nested = {list = [1, "two", {}]}} {
  tosa.variable @"état/0" = dense<[1.0, 2.0]> : tensor<2xf32>
  func.func private @declared(tensor<2xf32>, (i32) -> i32) -> (tensor<2xf32>)
  func.func @main(%x: !image {name = "x"} loc(#loc1), %c: tensor<i1>, %n: index) -> (tensor<1x2x2x2x!real> {name = "y"}) attributes {entry} {
    %zp = "tosa.const"() <{values = #zero}> : () -> tensor<1xf32> loc(unknown)
    %pooled = tosa.avg_pool2d %x, %zp, %zp kernel([2, 2]) stride([2, 2]) pad([0, 0, 0, 0]) acc_type(f32) : (!image, tensor<1xf32>, tensor<1xf32>) -> tensor<1x2x2x2xf32> loc(#loc2)
    %largest = tosa.maximum %pooled, %pooled {nan_mode = IGNORE} : (tensor<1x2x2x2xf32>, tensor<1x2x2x2xf32>) -> tensor<1x2x2x2xf32> loc(fused<"why">[#loc1, "node"("other.py":1:1 to :9)])
    %indices = tosa.const values(dense_resource<indices> : tensor<1x2xi32>) : () -> tensor<1x2xi32>
    %table = arith.constant dense<"0x0000803F000000400000404000008040"> : tensor<1x4x1xf32>
    %picked = tosa.gather %table, %indices : (tensor<1x4x1xf32>, tensor<1x2xi32>) -> tensor<1x2x1xf32>
    %state = tosa.variable_read @"état/0" : tensor<2xf32>
    %pair:2 = tosa.while_loop (%a = %state, %go = %c) : (tensor<2xf32>, tensor<i1>) -> (tensor<2xf32>, tensor<i1>) {
      tosa.yield %go : tensor<i1>
    } do {
    ^bb0(%a: tensor<2xf32>, %go: tensor<i1>):
      %next = tosa.cond_if %go (%b = %a) : tensor<i1> (tensor<2xf32>) -> tensor<2xf32> {
      ^bb0(%b: tensor<2xf32>):
        tosa.yield %b : tensor<2xf32>
      } else {
      ^bb0(%b: tensor<2xf32>):
        %e = "tosa.exp"(%b) : (tensor<2xf32>) -> tensor<2xf32>
        "tosa.yield"(%e) : (tensor<2xf32>) -> ()
      }
      tosa.yield %next, %go : tensor<2xf32>, tensor<i1>
    }
    %sum = scf.for %i = %n to %n step %n iter_args(%carried = %pair#0) -> (tensor<2xf32>) {
      %twice = tosa.add %carried, %carried : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
      scf.yield %twice : tensor<2xf32>
    } {unrolled}
    %mapped = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel"]} outs(%sum : tensor<2xf32>) {
    ^bb0(%out: f32):
      linalg.yield %out : f32
    } -> tensor<2xf32> loc(#loc1)
    tosa.variable_write @"état/0", %mapped : tensor<2xf32>
    cf.br ^exit(%largest : tensor<1x2x2x2xf32>)
  ^exit(%result: tensor<1x2x2x2xf32>):
    return %result : tensor<1x2x2x2xf32>
  }
} loc(#loc2)
#loc2 = loc(callsite("site-packages/torch/nn/functional.py":9:0 at #loc1))

{-#
  dialect_resources: {
    builtin: {
      indices: "0x040000000300000000000000"
    }
  }
#-}
