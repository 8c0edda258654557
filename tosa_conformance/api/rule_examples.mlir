// For each rule, one graph with $(failing|passing)$ where the two examples differ.
// The options after the rule's id apply on top of strict mode.

// rule accumulator-type
func.func @main(%x: tensor<1x4x4x2xf32>, %w: tensor<3x1x1x2xf32>, %b: tensor<3xf32>) {
  %zp = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %y = tosa.conv2d %x, %w, %b, %zp, %zp {acc_type = $(f16|f32)$, dilation = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>} : (tensor<1x4x4x2xf32>, tensor<3x1x1x2xf32>, tensor<3xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x4x4x3xf32>
  return
}

// rule attribute
func.func @main(%x: tensor<4xf32>) {
  %y = tosa.reverse %x {$(dimension|axis)$ = 0 : i32} : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// rule attribute-version specification_version=$(1.0|1.1.draft)$
func.func @main(%x: tensor<4xi8>) {
  %y = tosa.cast %x {input_unsigned = true} : (tensor<4xi8>) -> tensor<4xf32>
  return
}

// rule axis
func.func @main(%x: tensor<2x3xf32>) {
  %y = tosa.reverse %x {axis = $(2|1)$ : i32} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// rule bias-size
func.func @main(%x: tensor<1x4x4x2xf32>, %w: tensor<3x1x1x2xf32>, %b: tensor<$(2|3)$xf32>) {
  %zp = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %y = tosa.conv2d %x, %w, %b, %zp, %zp {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>} : (tensor<1x4x4x2xf32>, tensor<3x1x1x2xf32>, tensor<$(2|3)$xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x4x4x3xf32>
  return
}

// rule block-size specification_version=1.1.draft extension=mx_common,mx_fp8e4m3
func.func @main(%x: tensor<$(48|64)$xf32>) {
  %y = tosa.cast %x : (tensor<$(48|64)$xf32>) -> tensor<$(48|64)$x!tosa.block_scaled<BLOCK_SHAPE_32:f8E8M0FNU:f8E4M3FN>>
  return
}

// rule broadcast
func.func @main(%a: tensor<2x3xf32>, %b: tensor<$(3|1x3)$xf32>) {
  %y = tosa.add %a, %b : (tensor<2x3xf32>, tensor<$(3|1x3)$xf32>) -> tensor<2x3xf32>
  return
}

// rule cast-nan
func.func @main() {
  %c = "tosa.const"() <{values = dense<$(0x7FC00000|0x7F800000)$> : tensor<2xf32>}> : () -> tensor<2xf32>
  %y = tosa.cast %c : (tensor<2xf32>) -> tensor<2xi32>
  return
}

// rule cast-unsigned specification_version=1.1.draft
func.func @main(%x: tensor<4x$(f16|i16)$>) {
  %y = tosa.cast %x {input_unsigned = true} : (tensor<4x$(f16|i16)$>) -> tensor<4xf32>
  return
}

// rule clamp-range
func.func @main(%x: tensor<4xi8>) {
  %y = tosa.clamp %x {min_val = 5 : i8, max_val = $(4|5)$ : i8} : (tensor<4xi8>) -> tensor<4xi8>
  return
}

// rule condition extension=controlflow
func.func @main(%c: tensor<$(2|1)$xi1>, %x: tensor<f32>) {
  %y = tosa.cond_if %c (%v = %x) : tensor<$(2|1)$xi1> (tensor<f32>) -> tensor<f32> {
  ^bb0(%v: tensor<f32>):
    tosa.yield %v : tensor<f32>
  } else {
  ^bb0(%v: tensor<f32>):
    tosa.yield %v : tensor<f32>
  }
  return
}

// rule constant-operand $(|extension=dynamic)$
func.func @main(%a: tensor<4xi32>, %shift: tensor<1xi8>) {
  %y = tosa.mul %a, %a, %shift : (tensor<4xi32>, tensor<4xi32>, tensor<1xi8>) -> tensor<4xi32>
  return
}

// rule control-flow-signature extension=controlflow
func.func @main(%c: tensor<i1>, %x: tensor<f32>) {
  %y = tosa.cond_if %c (%v = %x) : tensor<i1> (tensor<f32>) -> tensor<$(f16|f32)$> {
  ^bb0(%v: tensor<f32>):
    tosa.yield %v : tensor<f32>
  } else {
  ^bb0(%v: tensor<f32>):
    tosa.yield %v : tensor<f32>
  }
  return
}

// rule device-axis ethos-u55
func.func @main(%x: tensor<$(128|127)$xi8>) -> tensor<i32> {
  %y = tosa.argmax %x {axis = 0 : i32} : (tensor<$(128|127)$xi8>) -> tensor<i32>
  return %y : tensor<i32>
}

// rule device-constant ethos-u55
func.func @main(%x: tensor<1x1x1x1xi8>) -> tensor<1x1x1x1xi32> {
  %w = "tosa.const"() <{values = dense<1> : tensor<1x1x1x1xi8>}> : () -> tensor<1x1x1x1xi8>
  %b = "tosa.const"() <{values = dense<0> : tensor<1xi32>}> : () -> tensor<1xi32>
  %zp = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %wzp = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %y = tosa.conv2d %x, $(%x|%w)$, %b, %zp, %wzp {acc_type = i32, dilation = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>} : (tensor<1x1x1x1xi8>, tensor<1x1x1x1xi8>, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x1x1x1xi32>
  return %y : tensor<1x1x1x1xi32>
}

// rule device-dimension ethos-u55
func.func @main(%x: tensor<$(2|1)$x1x1x4xi8>) -> tensor<$(2|1)$x1x1xi32> {
  %y = tosa.argmax %x {axis = 3 : i32} : (tensor<$(2|1)$x1x1x4xi8>) -> tensor<$(2|1)$x1x1xi32>
  return %y : tensor<$(2|1)$x1x1xi32>
}

// rule device-documented-limit ethos-u55
func.func @main(%x: tensor<1x13x1x1xi8>) -> tensor<1x$(4|5)$x1x1xi8> {
  %y = tosa.max_pool2d %x {kernel = array<i64: 1, 1>, stride = array<i64: $(4|3)$, 1>, pad = array<i64: 0, 0, 0, 0>} : (tensor<1x13x1x1xi8>) -> tensor<1x$(4|5)$x1x1xi8>
  return %y : tensor<1x$(4|5)$x1x1xi8>
}

// rule device-entry-point ethos-u55
func.func @encode(%x: tensor<4xi32>) -> tensor<4xi32> {
  %y = tosa.abs %x : (tensor<4xi32>) -> tensor<4xi32>
  return %y : tensor<4xi32>
}
$(func.func @decode(%x: tensor<4xi32>) -> tensor<4xi32> {|// @decode has a file of its own.)$
$(  %y = tosa.clz %x : (tensor<4xi32>) -> tensor<4xi32>|)$
$(  return %y : tensor<4xi32>|)$
$(}|)$

// rule device-follower ethos-u55
func.func @main(%x: tensor<1x1x1x1x$(i16|i8)$>) -> tensor<1x1x1x1x$(i48|i32)$> {
  %w = "tosa.const"() <{values = dense<1> : tensor<1x1x1x1xi8>}> : () -> tensor<1x1x1x1xi8>
  %b = "tosa.const"() <{values = dense<0> : tensor<1x$(i48|i32)$>}> : () -> tensor<1x$(i48|i32)$>
  %zp = "tosa.const"() <{values = dense<0> : tensor<1x$(i16|i8)$>}> : () -> tensor<1x$(i16|i8)$>
  %wzp = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %y = tosa.conv2d %x, %w, %b, %zp, %wzp {acc_type = $(i48|i32)$, dilation = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>} : (tensor<1x1x1x1x$(i16|i8)$>, tensor<1x1x1x1xi8>, tensor<1x$(i48|i32)$>, tensor<1x$(i16|i8)$>, tensor<1xi8>) -> tensor<1x1x1x1x$(i48|i32)$>
  %z = tosa.identity %y : (tensor<1x1x1x1x$(i48|i32)$>) -> tensor<1x1x1x1x$(i48|i32)$>
  return %z : tensor<1x1x1x1x$(i48|i32)$>
}

// rule device-kernel ethos-u55
func.func @main(%x: tensor<1x8x1x1xi8>) -> tensor<1x$(1|2)$x1x1xi8> {
  %zp = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %y = tosa.avg_pool2d %x, %zp, %zp {acc_type = i32, kernel = array<i64: $(9|8)$, 1>, stride = array<i64: 1, 1>, pad = array<i64: 1, 0, 0, 0>} : (tensor<1x8x1x1xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x$(1|2)$x1x1xi8>
  return %y : tensor<1x$(1|2)$x1x1xi8>
}

// rule device-operator ethos-u55
func.func @main(%x: tensor<4xi32>) -> tensor<4xi32> {
  %y = tosa.$(intdiv|sub)$ %x, %x : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi32>
  return %y : tensor<4xi32>
}

// rule device-rank level=none device=ethos-u85
func.func @main(%x: tensor<$(1x|)$1x1x1x1x1x2xi32>) -> tensor<$(1x|)$1x1x1x1x1x2xi32> {
  %y = tosa.abs %x : (tensor<$(1x|)$1x1x1x1x1x2xi32>) -> tensor<$(1x|)$1x1x1x1x1x2xi32>
  return %y : tensor<$(1x|)$1x1x1x1x1x2xi32>
}

// rule device-resize ethos-u55
func.func @main(%x: tensor<1x2x2x1xi8>) -> tensor<1x$(4x4|5x5)$x1xi8> {
  %scale = tosa.const_shape {values = dense<[$(3|4)$, 1, $(3|4)$, 1]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %zero = tosa.const_shape {values = dense<0> : tensor<2xindex>} : () -> !tosa.shape<2>
  %y = tosa.resize %x, %scale, %zero, %zero {mode = NEAREST_NEIGHBOR} : (tensor<1x2x2x1xi8>, !tosa.shape<4>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<1x$(4x4|5x5)$x1xi8>
  return %y : tensor<1x$(4x4|5x5)$x1xi8>
}

// rule device-result ethos-u55
func.func @main(%x: tensor<4xi8>) -> tensor<4xi8> {
  %y = tosa.identity %x : (tensor<4xi8>) -> tensor<4xi8>
  return $(%x|%y)$ : tensor<4xi8>
}

// rule device-shape level=none device=ethos-u85
func.func @main(%x: tensor<$(?|4)$xi32>) -> tensor<$(?|4)$xi32> {
  %y = tosa.abs %x : (tensor<$(?|4)$xi32>) -> tensor<$(?|4)$xi32>
  return %y : tensor<$(?|4)$xi32>
}

// rule device-stride ethos-u55
func.func @main(%x: tensor<1x2x2x1xi8>) -> tensor<1x$(4x4|3x3)$x1xi32> {
  %w = "tosa.const"() <{values = dense<1> : tensor<1x1x1x1xi8>}> : () -> tensor<1x1x1x1xi8>
  %b = "tosa.const"() <{values = dense<0> : tensor<1xi32>}> : () -> tensor<1xi32>
  %zp = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %y = tosa.transpose_conv2d %x, %w, %b, %zp, %zp {acc_type = i32, out_pad = array<i64: 0, 0, 0, 0>, stride = array<i64: $(3, 3|2, 2)$>} : (tensor<1x2x2x1xi8>, tensor<1x1x1x1xi8>, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x$(4x4|3x3)$x1xi32>
  return %y : tensor<1x$(4x4|3x3)$x1xi32>
}

// rule device-tolerated iree
func.func @main(%x: tensor<4xf32>) {
  %y = tosa.cast %x : (tensor<4xf32>) -> tensor<4x$(f32|f16)$>
  return
}

// rule device-type ethos-u55
func.func @main(%x: tensor<4x$(i32|i16)$>) -> tensor<1x$(i32|i16)$> {
  %y = tosa.reduce_max %x {axis = 0 : i32} : (tensor<4x$(i32|i16)$>) -> tensor<1x$(i32|i16)$>
  return %y : tensor<1x$(i32|i16)$>
}

// rule dialect-only-operator
func.func @main(%a: tensor<1xi32>) {
  %shift = "tosa.const"() <{values = dense<2> : tensor<1xi8>}> : () -> tensor<1xi8>
  %y = tosa.$(apply_scale %a, %a, %shift {rounding_mode = SINGLE_ROUND}|mul %a, %a, %shift)$ : (tensor<1xi32>, tensor<1xi32>, tensor<1xi8>) -> tensor<1xi32>
  return
}

// rule dimension-mismatch
func.func @main(%x: tensor<1x4x4x2xf32>, %w: tensor<3x1x1x$(5|2)$xf32>, %b: tensor<3xf32>) {
  %zp = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %y = tosa.conv2d %x, %w, %b, %zp, %zp {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>} : (tensor<1x4x4x2xf32>, tensor<3x1x1x$(5|2)$xf32>, tensor<3xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x4x4x3xf32>
  return
}

// rule division-by-zero
func.func @main(%a: tensor<2xi32>) {
  %b = "tosa.const"() <{values = dense<[3, $(0|1)$]> : tensor<2xi32>}> : () -> tensor<2xi32>
  %y = tosa.intdiv %a, %b : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
  return
}

// rule duplicate-index
func.func @main(%x: tensor<1x4x1xf32>, %new: tensor<1x2x1xf32>) {
  %i = "tosa.const"() <{values = dense<[[0, $(0|1)$]]> : tensor<1x2xi32>}> : () -> tensor<1x2xi32>
  %y = tosa.scatter %x, %i, %new : (tensor<1x4x1xf32>, tensor<1x2xi32>, tensor<1x2x1xf32>) -> tensor<1x4x1xf32>
  return
}

// rule dynamic-dimension
func.func @main(%x: tensor<$(?|1)$x4xf32>) {
  %y = tosa.abs %x : (tensor<$(?|1)$x4xf32>) -> tensor<$(?|1)$x4xf32>
  return
}

// rule element-type
func.func @main(%x: tensor<4x$(f64|f32)$>) {
  %y = tosa.abs %x : (tensor<4x$(f64|f32)$>) -> tensor<4x$(f64|f32)$>
  return
}

// rule enum-extension $(|extension=doubleround)$
func.func @main(%x: tensor<4xi8>) {
  %m = "tosa.const"() <{values = dense<1024> : tensor<1xi32>}> : () -> tensor<1xi32>
  %shift = "tosa.const"() <{values = dense<10> : tensor<1xi8>}> : () -> tensor<1xi8>
  %zp = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %y = tosa.rescale %x, %m, %shift, %zp, %zp {scale32 = true, rounding_mode = DOUBLE_ROUND, per_channel = false, input_unsigned = false, output_unsigned = false} : (tensor<4xi8>, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<4xi8>
  return
}

// rule extension-required $(|extension=bf16)$
func.func @main(%x: tensor<4xbf16>) {
  %y = tosa.abs %x : (tensor<4xbf16>) -> tensor<4xbf16>
  return
}

// rule fft-size extension=fft
func.func @main(%x: tensor<1x$(6|8)$x4xf32>) {
  %re, %im = tosa.rfft2d %x : (tensor<1x$(6|8)$x4xf32>) -> (tensor<1x$(6|8)$x3xf32>, tensor<1x$(6|8)$x3xf32>)
  return
}

// rule foreign-operation
func.func @main(%x: tensor<4xf32>) {
  %a = $(math.absf %x : tensor<4xf32>|tosa.abs %x : (tensor<4xf32>) -> tensor<4xf32>)$
  %y = tosa.exp %a : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// rule function-call
func.func private @step(tensor<4xf32>)
func.func @main(%x: tensor<$(5|4)$xf32>) {
  call @step(%x) : (tensor<$(5|4)$xf32>) -> ()
  return
}

// rule function-definition
"func.func"() <{function_type = (tensor<$(5|4)$xf32>) -> (), sym_name = "main"}> ({
^bb0(%x: tensor<4xf32>):
  return
}) : () -> ()

// rule function-return
func.func @main(%x: tensor<4xf32>) -> tensor<$(5|4)$xf32> {
  %y = tosa.abs %x : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// rule function-signature validate-function-signature
func.func @main(%x: tensor<4xf32>, %unused: $(f32|tensor<f32>)$) {
  %y = tosa.abs %x : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// rule index-range
func.func @main(%x: tensor<1x4x1xf32>) {
  %i = "tosa.const"() <{values = dense<[[0, $(4|3)$]]> : tensor<1x2xi32>}> : () -> tensor<1x2xi32>
  %y = tosa.gather %x, %i : (tensor<1x4x1xf32>, tensor<1x2xi32>) -> tensor<1x2x1xf32>
  return
}

// rule inferred-dimension
func.func @main(%x: tensor<6xf32>) {
  %shape = tosa.const_shape {values = dense<[2, $(-1|3)$]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %y = tosa.reshape %x, %shape : (tensor<6xf32>, !tosa.shape<2>) -> tensor<2x3xf32>
  return
}

// rule int4-range extension=int4
func.func @main() {
  %y = "tosa.const"() <{values = dense<[7, $(-8|-7)$]> : tensor<2xi4>}> : () -> tensor<2xi4>
  return
}

// rule integer-overflow
func.func @main() {
  %a = "tosa.const"() <{values = dense<2147483646> : tensor<1xi32>}> : () -> tensor<1xi32>
  %b = "tosa.const"() <{values = dense<$(2|1)$> : tensor<1xi32>}> : () -> tensor<1xi32>
  %y = tosa.add %a, %b : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi32>
  return
}

// rule level-kernel
func.func @main(%x: tensor<1x$(8193|8192)$x1x1xf32>) {
  %y = tosa.max_pool2d %x {kernel = array<i64: $(8193|8192)$, 1>, stride = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>} : (tensor<1x$(8193|8192)$x1x1xf32>) -> tensor<1x1x1x1xf32>
  return
}

// rule level-list-size
!t = tensor<1xf32>
func.func @main(%x: !t) {
  %y = tosa.concat %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x$(, %x|)$ {axis = 0 : i32} : (!t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t$(, !t|)$) -> tensor<$(65|64)$xf32>
  return
}

// rule level-nesting extension=controlflow
func.func @main(%c0: tensor<i1>) {
  tosa.cond_if %c0 (%c1 = %c0) : tensor<i1> (tensor<i1>) -> () {
    tosa.cond_if %c1 (%c2 = %c1) : tensor<i1> (tensor<i1>) -> () {
      tosa.cond_if %c2 (%c3 = %c2) : tensor<i1> (tensor<i1>) -> () {
        tosa.cond_if %c3 (%c4 = %c3) : tensor<i1> (tensor<i1>) -> () {
          tosa.cond_if %c4 (%c5 = %c4) : tensor<i1> (tensor<i1>) -> () {
            tosa.cond_if %c5 (%c6 = %c5) : tensor<i1> (tensor<i1>) -> () {
              $(tosa.cond_if %c6 : tensor<i1> -> () { "tosa.yield"() : () -> () } else { "tosa.yield"() : () -> () }|)$
              "tosa.yield"() : () -> ()
            } else { "tosa.yield"() : () -> () }
            "tosa.yield"() : () -> ()
          } else { "tosa.yield"() : () -> () }
          "tosa.yield"() : () -> ()
        } else { "tosa.yield"() : () -> () }
        "tosa.yield"() : () -> ()
      } else { "tosa.yield"() : () -> () }
      "tosa.yield"() : () -> ()
    } else { "tosa.yield"() : () -> () }
    "tosa.yield"() : () -> ()
  } else { "tosa.yield"() : () -> () }
  return
}

// rule level-rank
func.func @main(%x: tensor<$(1x|)$1x1x1x1x1x4xf32>) {
  %y = tosa.abs %x : (tensor<$(1x|)$1x1x1x1x1x4xf32>) -> tensor<$(1x|)$1x1x1x1x1x4xf32>
  return
}

// rule level-scale
func.func @main(%x: tensor<1x2x1x1xf32>) {
  %scale = tosa.const_shape {values = dense<[$(257|256)$, 1, 1, 1]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %zero = tosa.const_shape {values = dense<0> : tensor<2xindex>} : () -> !tosa.shape<2>
  %y = tosa.resize %x, %scale, %zero, %zero {mode = BILINEAR} : (tensor<1x2x1x1xf32>, !tosa.shape<4>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<1x$(258|257)$x1x1xf32>
  return
}

// rule level-shape-length specification_version=1.1.draft extension=shape
func.func @main() {
  %a = tosa.const_shape {values = dense<1> : tensor<$(17|16)$xindex>} : () -> !tosa.shape<$(17|16)$>
  %b = tosa.const_shape {values = dense<1> : tensor<$(17|16)$xindex>} : () -> !tosa.shape<$(17|16)$>
  %y = tosa.add_shape %a, %b : (!tosa.shape<$(17|16)$>, !tosa.shape<$(17|16)$>) -> !tosa.shape<$(17|16)$>
  return
}

// rule level-shape-value
func.func @main() {
  %y = tosa.const_shape {values = dense<$(2147483648|2147483647)$> : tensor<1xindex>} : () -> !tosa.shape<1>
  return
}

// rule level-stride
func.func @main(%x: tensor<1x1x1x1xf32>) {
  %y = tosa.max_pool2d %x {kernel = array<i64: 1, 1>, stride = array<i64: $(8193|8192)$, 1>, pad = array<i64: 0, 0, 0, 0>} : (tensor<1x1x1x1xf32>) -> tensor<1x1x1x1xf32>
  return
}

// rule level-tensor-size
func.func @main(%x: tensor<$(2147483648|2147483647)$xi8>) {
  %y = tosa.bitwise_not %x : (tensor<$(2147483648|2147483647)$xi8>) -> tensor<$(2147483648|2147483647)$xi8>
  return
}

// rule misspelt-attribute
func.func @main(%x: tensor<4xf32>) {
  %y = tosa.maximum %x, %x {$(nan_mod|nan_mode)$ = #tosa.nan_mode<IGNORE>} : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}

// rule mul-shift
func.func @main(%a: tensor<4xi32>) {
  %shift = "tosa.const"() <{values = dense<$(64|63)$> : tensor<1xi8>}> : () -> tensor<1xi8>
  %y = tosa.mul %a, %a, %shift : (tensor<4xi32>, tensor<4xi32>, tensor<1xi8>) -> tensor<4xi32>
  return
}

// rule no-tosa-operations
func.func @main(%x: tensor<4xf32>) {
  %y = $(math.absf %x : tensor<4xf32>|tosa.abs %x : (tensor<4xf32>) -> tensor<4xf32>)$
  return
}

// rule operand-count
func.func @main(%x: tensor<4xf32>) {
  %y = tosa.add %x$(|, %x)$ : (tensor<4xf32>$(|, tensor<4xf32>)$) -> tensor<4xf32>
  return
}

// rule operand-kind
func.func @main(%x: tensor<4xf32>) {
  $(%n = "tosa.const"() <{values = dense<2> : tensor<1xi32>}> : () -> tensor<1xi32>|%n = tosa.const_shape {values = dense<2> : tensor<1xindex>} : () -> !tosa.shape<1>)$
  %y = tosa.tile %x, %n : (tensor<4xf32>, $(tensor<1xi32>|!tosa.shape<1>)$) -> tensor<8xf32>
  return
}

// rule output-shape
func.func @main(%x: tensor<1x4x4x1xf32>) {
  %y = tosa.max_pool2d %x {kernel = array<i64: 2, 2>, stride = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>} : (tensor<1x4x4x1xf32>) -> tensor<1x$(4|3)$x3x1xf32>
  return
}

// rule padding
func.func @main(%x: tensor<1x4x4x1xf32>) {
  %y = tosa.max_pool2d %x {kernel = array<i64: 2, 2>, stride = array<i64: 1, 1>, pad = array<i64: $(2|1)$, 0, 0, 0>} : (tensor<1x4x4x1xf32>) -> tensor<1x$(5|4)$x3x1xf32>
  return
}

// rule permutation
func.func @main(%x: tensor<2x2xf32>) {
  %y = tosa.transpose %x {perms = array<i32: 1, $(1|0)$>} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return
}

// rule pow-domain
func.func @main(%b: tensor<4xf32>) {
  %a = "tosa.const"() <{values = dense<$(-2.0|0.0)$> : tensor<1xf32>}> : () -> tensor<1xf32>
  %y = tosa.pow %a, %b : (tensor<1xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}

// rule pow-domain-risk
func.func @main(%x: tensor<4xf32>) {
  %two = "tosa.const"() <{values = dense<2.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %base = tosa.$(sin|abs)$ %x : (tensor<4xf32>) -> tensor<4xf32>
  %y = tosa.pow %base, %two : (tensor<4xf32>, tensor<1xf32>) -> tensor<4xf32>
  return
}

// rule pre-1-0-operator
func.func @main() {
  %y = "tosa.const"() <{$(value|values)$ = dense<1.0> : tensor<4xf32>}> : () -> tensor<4xf32>
  return
}

// rule profile-required profile=$(pro_int|pro_fp)$
func.func @main(%x: tensor<4xf32>) {
  %y = tosa.tanh %x : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// rule rank
func.func @main(%a: tensor<$(4x2|1x4x2)$xf32>, %b: tensor<1x3xi32>) {
  %y = tosa.gather %a, %b : (tensor<$(4x2|1x4x2)$xf32>, tensor<1x3xi32>) -> tensor<1x3x2xf32>
  return
}

// rule region-capture extension=controlflow
func.func @main(%c: tensor<i1>, %x: tensor<f32>) {
  %y = tosa.cond_if %c (%v = %x) : tensor<i1> (tensor<f32>) -> tensor<f32> {
  ^bb0(%v: tensor<f32>):
    tosa.yield $(%x|%v)$ : tensor<f32>
  } else {
  ^bb0(%v: tensor<f32>):
    tosa.yield %v : tensor<f32>
  }
  return
}

// rule rescale-flags
func.func @main(%x: tensor<4xi8>) {
  %m = "tosa.const"() <{values = dense<1024> : tensor<1xi32>}> : () -> tensor<1xi32>
  %shift = "tosa.const"() <{values = dense<10> : tensor<1xi8>}> : () -> tensor<1xi8>
  %zp = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %y = tosa.rescale %x, %m, %shift, %zp, %zp {scale32 = true, rounding_mode = SINGLE_ROUND, per_channel = false, input_unsigned = true, output_unsigned = $(true|false)$} : (tensor<4xi8>, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<4xi8>
  return
}

// rule rescale-multiplier
func.func @main(%x: tensor<4xi8>) {
  %m = "tosa.const"() <{values = dense<$(-1|0)$> : tensor<1xi32>}> : () -> tensor<1xi32>
  %shift = "tosa.const"() <{values = dense<10> : tensor<1xi8>}> : () -> tensor<1xi8>
  %zp = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %y = tosa.rescale %x, %m, %shift, %zp, %zp {scale32 = true, rounding_mode = SINGLE_ROUND, per_channel = false, input_unsigned = false, output_unsigned = false} : (tensor<4xi8>, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<4xi8>
  return
}

// rule rescale-shift
func.func @main(%x: tensor<4xi8>) {
  %m = "tosa.const"() <{values = dense<1024> : tensor<1xi32>}> : () -> tensor<1xi32>
  %shift = "tosa.const"() <{values = dense<$(1|2)$> : tensor<1xi8>}> : () -> tensor<1xi8>
  %zp = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %y = tosa.rescale %x, %m, %shift, %zp, %zp {scale32 = true, rounding_mode = SINGLE_ROUND, per_channel = false, input_unsigned = false, output_unsigned = false} : (tensor<4xi8>, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<4xi8>
  return
}

// rule reshape-size
func.func @main(%x: tensor<6xf32>) {
  %shape = tosa.const_shape {values = dense<[2, $(4|3)$]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %y = tosa.reshape %x, %shape : (tensor<6xf32>, !tosa.shape<2>) -> tensor<2x$(4|3)$xf32>
  return
}

// rule resize-parameters
func.func @main(%x: tensor<1x$(17|16)$x1x1xf32>) {
  %scale = tosa.const_shape {values = dense<[1, $(16|15)$, 1, 1]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %zero = tosa.const_shape {values = dense<0> : tensor<2xindex>} : () -> !tosa.shape<2>
  %y = tosa.resize %x, %scale, %zero, %zero {mode = BILINEAR} : (tensor<1x$(17|16)$x1x1xf32>, !tosa.shape<4>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<1x2x1x1xf32>
  return
}

// rule row-count specification_version=1.1.draft
func.func @main(%x: tensor<1x4x1xf32>, %i: tensor<1x2xi32>) {
  %rows = "tosa.const"() <{values = dense<$(0|1)$> : tensor<1xi32>}> : () -> tensor<1xi32>
  %y = tosa.row_gather %x, %i, %rows : (tensor<1x4x1xf32>, tensor<1x2xi32>, tensor<1xi32>) -> tensor<1x2x1xf32>
  return
}

// rule shape-assertion specification_version=1.1.draft extension=shape
func.func @main() {
  %a = tosa.const_shape {values = dense<4> : tensor<1xindex>} : () -> !tosa.shape<1>
  %b = tosa.const_shape {values = dense<$(5|4)$> : tensor<1xindex>} : () -> !tosa.shape<1>
  tosa.assert_equal_shape %a, %b {allow_broadcast = false} : (!tosa.shape<1>, !tosa.shape<1>) -> ()
  return
}

// rule shape-domain specification_version=1.1.draft extension=shape
func.func @main() {
  %a = tosa.const_shape {values = dense<4> : tensor<1xindex>} : () -> !tosa.shape<1>
  %b = tosa.const_shape {values = dense<$(0|1)$> : tensor<1xindex>} : () -> !tosa.shape<1>
  %y = tosa.mod_shape %a, %b : (!tosa.shape<1>, !tosa.shape<1>) -> !tosa.shape<1>
  return
}

// rule shift-range
func.func @main(%a: tensor<4xi8>) {
  %b = "tosa.const"() <{values = dense<$(8|7)$> : tensor<1xi8>}> : () -> tensor<1xi8>
  %y = tosa.logical_left_shift %a, %b : (tensor<4xi8>, tensor<1xi8>) -> tensor<4xi8>
  return
}

// rule slice-bounds
func.func @main(%x: tensor<4xf32>) {
  %start = tosa.const_shape {values = dense<$(3|2)$> : tensor<1xindex>} : () -> !tosa.shape<1>
  %size = tosa.const_shape {values = dense<2> : tensor<1xindex>} : () -> !tosa.shape<1>
  %y = tosa.slice %x, %start, %size : (tensor<4xf32>, !tosa.shape<1>, !tosa.shape<1>) -> tensor<2xf32>
  return
}

// rule stride-remainder
func.func @main(%x: tensor<1x$(5|4)$x4x1xf32>) {
  %y = tosa.max_pool2d %x {kernel = array<i64: 2, 2>, stride = array<i64: 2, 2>, pad = array<i64: 0, 0, 0, 0>} : (tensor<1x$(5|4)$x4x1xf32>) -> tensor<1x2x2x1xf32>
  return
}

// rule symbol-duplicate
func.func private @step()
func.func private @$(step|other_step)$()

// rule table-size
func.func @main(%x: tensor<4xi8>) {
  %table = "tosa.const"() <{values = dense<0> : tensor<$(255|256)$xi8>}> : () -> tensor<$(255|256)$xi8>
  %y = tosa.table %x, %table : (tensor<4xi8>, tensor<$(255|256)$xi8>) -> tensor<4xi8>
  return
}

// rule table-slope extension=int16
func.func @main() {
  %x = "tosa.const"() <{values = dense<-32768> : tensor<4xi16>}> : () -> tensor<4xi16>
  %table = "tosa.const"() <{values = dense<[-32768, $(0|-1)$, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]> : tensor<513xi16>}> : () -> tensor<513xi16>
  %y = tosa.table %x, %table : (tensor<4xi16>, tensor<513xi16>) -> tensor<4xi32>
  return
}

// rule table-slope-risk extension=int16
func.func @main(%x: tensor<4xi16>) {
  %table = "tosa.const"() <{values = dense<[-32768, $(0|-1)$, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]> : tensor<513xi16>}> : () -> tensor<513xi16>
  %y = tosa.table %x, %table : (tensor<4xi16>, tensor<513xi16>) -> tensor<4xi32>
  return
}

// rule target-env
module attributes {tosa.target_env = #tosa.target_env<specification_version = "1.0", level = "8k", profiles = [$(pro_int|pro_fp)$], extensions = [bf16]>} {
  %y = "tosa.const"() <{values = dense<1> : tensor<1xi32>}> : () -> tensor<1xi32>
}

// rule type-combination
func.func @main(%x: tensor<4x$(f16|i16)$>) {
  %y = tosa.cast %x : (tensor<4x$(f16|i16)$>) -> tensor<4xi1>
  return
}

// rule type-mismatch
func.func @main(%a: tensor<4xf32>, %b: tensor<4x$(f16|f32)$>) {
  %y = tosa.add %a, %b : (tensor<4xf32>, tensor<4x$(f16|f32)$>) -> tensor<4xf32>
  return
}

// rule undefined-value
func.func @main(%x: tensor<4xf32>) {
  %y = tosa.abs $(%z|%x)$ : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// rule unknown-operator
func.func @main(%x: tensor<4xf32>) {
  %y = tosa.$(sqrt|rsqrt)$ %x : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// rule unranked-tensor
func.func @main(%x: tensor<$(*|4)$xf32>) {
  %y = tosa.abs %x : (tensor<$(*|4)$xf32>) -> tensor<$(*|4)$xf32>
  return
}

// rule unsigned-type
func.func @main(%x: tensor<4x$(ui8|i8)$>) {
  %m = "tosa.const"() <{values = dense<1024> : tensor<1xi32>}> : () -> tensor<1xi32>
  %shift = "tosa.const"() <{values = dense<10> : tensor<1xi8>}> : () -> tensor<1xi8>
  %zp = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %y = tosa.rescale %x, %m, %shift, %zp, %zp {scale32 = true, rounding_mode = SINGLE_ROUND, per_channel = false, input_unsigned = true, output_unsigned = false} : (tensor<4x$(ui8|i8)$>, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<4xi8>
  return
}

// rule value-type
func.func @main(%x: tensor<$(5|4)$xf32>) {
  %y = tosa.abs %x : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// rule variable-duplicate extension=variable
tosa.variable @state = dense<0.0> : tensor<2xf32>
tosa.variable @$(state|other)$ = dense<0.0> : tensor<2xf32>
func.func @main() {
  %y = tosa.variable_read @state : tensor<2xf32>
  return
}

// rule variable-mismatch extension=variable
tosa.variable @state = dense<0.0> : tensor<2xf32>
func.func @main() {
  %y = tosa.variable_read @state : tensor<$(3|2)$xf32>
  return
}

// rule variable-undeclared extension=variable
tosa.variable @$(other|state)$ = dense<0.0> : tensor<2xf32>
func.func @main() {
  %y = tosa.variable_read @state : tensor<2xf32>
  return
}

// rule variable-unwritten extension=variable
tosa.variable @state $(|= dense<0.0> )$: tensor<2xf32>
func.func @main() {
  %y = tosa.variable_read @state : tensor<2xf32>
  return
}

// rule version-required specification_version=$(1.0|1.1.draft)$
func.func @main(%x: tensor<4xf32>) {
  %y = tosa.cast %x : (tensor<4xf32>) -> tensor<4xi1>
  return
}

// rule window-size
func.func @main(%x: tensor<1x4x4x1xf32>) {
  %y = tosa.max_pool2d %x {kernel = array<i64: 2, 2>, stride = array<i64: $(0|1)$, 1>, pad = array<i64: 0, 0, 0, 0>} : (tensor<1x4x4x1xf32>) -> tensor<1x3x3x1xf32>
  return
}

// rule zero-dimension
func.func @main(%x: tensor<$(0|1)$x4xf32>) {
  %y = tosa.abs %x : (tensor<$(0|1)$x4xf32>) -> tensor<$(0|1)$x4xf32>
  return
}

// rule zero-point
func.func @main(%x: tensor<1x4x4x2xf32>, %w: tensor<3x1x1x2xf32>, %b: tensor<3xf32>) {
  %zp = "tosa.const"() <{values = dense<$(1.0|0.0)$> : tensor<1xf32>}> : () -> tensor<1xf32>
  %y = tosa.conv2d %x, %w, %b, %zp, %zp {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>} : (tensor<1x4x4x2xf32>, tensor<3x1x1x2xf32>, tensor<3xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x4x4x3xf32>
  return
}

// rule cannot-run
// inputs: [[1.0, 2.0]]
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %w = "tosa.const"() <{values = $(dense_resource<__elided__>|dense<0.5>)$ : tensor<2xf32>}> : () -> tensor<2xf32>
  %y = tosa.add %x, %w : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}

// rule non-finite-value
func.func @main() -> tensor<2xf32> {
  %variance = "tosa.const"() <{values = dense<[1.0, $(0.0|1.0e-05)$]> : tensor<2xf32>}> : () -> tensor<2xf32>
  %y = tosa.rsqrt %variance : (tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}

// rule result-mismatch
// inputs: [[-3, 4]]
// expected: [[$(-3|3)$, 4]]
func.func @main(%x: tensor<2xi32>) -> tensor<2xi32> {
  %y = tosa.abs %x : (tensor<2xi32>) -> tensor<2xi32>
  return %y : tensor<2xi32>
}

// rule run-limit
// inputs: [[7]]
func.func @main(%x: tensor<1xi8>) -> tensor<$(1000000000|1000)$xi8> {
  %copies = tosa.const_shape {values = dense<$(1000000000|1000)$> : tensor<1xindex>} : () -> !tosa.shape<1>
  %y = tosa.tile %x, %copies : (tensor<1xi8>, !tosa.shape<1>) -> tensor<$(1000000000|1000)$xi8>
  return %y : tensor<$(1000000000|1000)$xi8>
}
